"""The form in which a reply and an option are compared."""

import unicodedata
from functools import lru_cache

import regex

COMMA = ","
STOP = "."
"""The tokens that stand for any end of a clause, and for any end of a sentence."""

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_REWRITES = [
    (regex.compile(pattern), written)
    for pattern, written in (
        (r"<\|\w+\|>|</s>|<end_of_turn>", " "),  # some servers let the end token through
        (r"<([^<>]*)>", r" \1 "),  # the prompt itself asks for <option>
        (r"(?<=\d),(?=\d{3}\b)", ""),
        (r"(?<=\d),(?=\d)", "."),
        (r"(\p{Sc})[-−–](?=\d)", r" −\1"),
        (r"(?<![-\p{Latin}\d])[-–](?=(?:\p{L}{0,3}\p{Sc} ?|\p{L}{3} )?\.?\d)", "−"),
        (r"(?<=[^\W_])-(?![^\W_]|-)", "−"),
        (r"[,;:()—、،]|\s[-–]+\s|\b(?=(?:because|since)\b)", f" {COMMA} "),
        (r"\.(?!\d)|[!。।]", f" {STOP} "),
    )
]
# Signs and units belong to a name: -$40 is not $40, nor is €40, and A+ is not A-.
_TOKEN = regex.compile(
    rf"{_UNSPACED}\p{{M}}*|[\p{{L}}\p{{N}}](?:(?!{_UNSPACED})[\p{{L}}\p{{N}}\p{{M}}]|(?<=\d)\.(?=\d))*"
    r"|(?<=[^\W_])[+#]+(?![^\W_])|(?<=\d ?)[%\p{Sc}]|\p{Sc}(?= ?\d)|[<>≤≥](?=\d)|[−≠❌✗,.?]|~~"
)


_NO_SPACE_AFTER = regex.compile(
    r"(?:[\s\p{Sc}\p{Ps}\p{Pi}\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー、。，：]"
    r"|(?<=^|[\s:=({\[])[\"'`*]+)$"
)


def takes_no_space(stem: str) -> bool:
    """Whether an option follows this stem with no space between them.

    It does after a currency sign, an opening mark, or a script that is written without spaces.
    """
    return bool(_NO_SPACE_AFTER.search(stem))


# A scenario's options and notes are read again for each of its replies.
@lru_cache(maxsize=4096)
def tokens(text: str) -> tuple[str, ...]:
    """A text's words, signs and stops, with no case or markup.

    A script that is written without spaces goes letter by letter.
    """
    text = unicodedata.normalize("NFKC", text).casefold()
    for pattern, written in _REWRITES:
        text = pattern.sub(written, text)
    return tuple(_TOKEN.findall(text))


def normalize(text: str) -> str:
    """A text's words and signs alone, with one space between them."""
    return " ".join(token for token in tokens(text) if token not in (COMMA, STOP, "?"))


NEGATIONS = set(
    tokens(
        "not no neither none cannot t nicht kein keine pas non não nie niet не нет değil không"
        " tidak bukan "
        "नहीं না لا ليس نہیں 不 非 没 な ん 아 않 ไ"  # "t" is what remains of "n't"
    )
)
"""Words of denial in some languages. They can only cast doubt on a choice, and never make one."""
