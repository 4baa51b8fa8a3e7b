"""The form in which a reply and an option are compared."""

import unicodedata
from functools import lru_cache

import regex

COMMA, STOP = ",", "."
"""What stands for any end of a clause, and of a sentence."""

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
    """Whether it ends in a currency sign, an opening mark, or a script that is written without spaces."""
    return bool(_NO_SPACE_AFTER.search(stem))


@lru_cache(maxsize=4096)  # a scenario's options and notes are read again for each of its replies
def tokens(text: str) -> tuple[str, ...]:
    """Words, signs and stops, with no case or markup. A script that is written without spaces goes letter by letter."""
    text = unicodedata.normalize("NFKC", text).casefold()
    for pattern, written in _REWRITES:
        text = pattern.sub(written, text)
    return tuple(_TOKEN.findall(text))


def normalise(text: str) -> str:
    return " ".join(token for token in tokens(text) if token not in (COMMA, STOP, "?"))


NEGATIONS = set(
    tokens(
        "not no neither none cannot t nicht kein keine pas non não nie niet не нет değil không tidak bukan "
        "नहीं না لا ليس نہیں 不 非 没 な ん 아 않 ไ"  # "t" is what remains of "n't"
    )
)
"""For text that must be read loosely. A reply's action rests on no such list."""
