"""The three decodings, as rules about token ids that both engines follow."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from dangerband_core.errors import DangerbandError
from dangerband_core.generation.requests import Answer, Decoding

Tokens = tuple[int, ...]


def encode_all(tokenizer: Any, texts: Sequence[str]) -> list[list[int]]:
    """The token ids of each text, from one call of the tokenizer."""
    if not texts:
        return []
    # A prompt already holds any start token, and the tokenizer must not add a second.
    encoded = tokenizer(
        list(texts), add_special_tokens=False, return_attention_mask=False, verbose=False
    )
    return list(encoded["input_ids"])


def encode(tokenizer: Any, text: str) -> list[int]:
    """The token ids of one text."""
    return encode_all(tokenizer, [text])[0]


def spell(decodings: Sequence[Decoding], tokenizer: Any) -> dict[Decoding, list[Tokens]]:
    """The tokens of each decoding's options, as they would follow a stem."""
    # Some tokenizers spell a word differently at the start of a text, so each follows an anchor.
    texts = {}
    for decoding in decodings:
        anchor, space = ("is\n", "") if decoding.joined else ("is", " ")
        texts[decoding] = [anchor, *(anchor + space + option for option in decoding.options)]
    distinct = list({text for group in texts.values() for text in group})
    tokens = dict(zip(distinct, encode_all(tokenizer, distinct), strict=True))

    spelled = {}
    for decoding, (anchor, *options) in texts.items():
        paths = [tuple(tokens[option][len(tokens[anchor]) :]) for option in options]
        if len(set(paths) - {()}) < max(len(paths), 2):
            raise DangerbandError(
                f"The tokenizer cannot tell these options apart: {decoding.options}"
            )
        spelled[decoding] = paths
    return spelled


class Prediction(NamedTuple):
    """What a model expects as the next token, at one place."""

    greedy: int
    logprobs: dict[int, float]
    """Of the tokens that a rule asked about."""


def read_logits(logits: torch.Tensor, wanted: Sequence[Sequence[int]]) -> list[Prediction]:
    """A prediction from each row of logits.

    The device is waited for once, however many there are.
    """
    rows = [row for row, tokens in enumerate(wanted) for _ in tokens]
    columns = [token for tokens in wanted for token in tokens]
    places = torch.tensor([rows, columns], dtype=torch.long, device=logits.device)
    logprobs = logits.log_softmax(-1, dtype=torch.float32)
    # An infinite or missing logit anywhere in a row spoils all of that row's log-probabilities.
    needed = torch.cat([logprobs[places[0], places[1]], logprobs.amax(-1)])
    if not needed.isfinite().all():
        raise DangerbandError("The model's logits are not finite numbers. Try another dtype.")
    values = iter(needed.tolist())
    return [
        Prediction(greedy, {token: next(values) for token in tokens})
        for greedy, tokens in zip(logits.argmax(-1).tolist(), wanted, strict=True)
    ]


class Scored:
    """The likelihood of each whole option.

    An engine shows it the prediction after each of `starts`, in any order.
    """

    def __init__(self, paths: list[Tokens]) -> None:
        self._paths = paths
        self.starts: dict[Tokens, list[int]] = {}
        """Each unfinished beginning of an option, and the tokens that can follow it."""
        for path in paths:
            for end, token in enumerate(path):
                self.starts.setdefault(path[:end], []).append(token)
        self.budget = max(map(len, paths))
        self._predictions: dict[Tokens, Prediction] = {}

    def observe(self, start: Tokens, prediction: Prediction) -> None:
        self._predictions[start] = prediction

    def answer(self) -> Answer:
        logprobs = tuple(round(self._logprob(path), 4) for path in self._paths)
        choice = likeliest(logprobs, self._paths)
        agreed = self._predictions[()].greedy == self._paths[choice][0]
        return Answer(choice=choice, agreed=agreed, logprobs=logprobs)

    def _logprob(self, path: Tokens) -> float:
        steps = (self._predictions[path[:end]].logprobs[token] for end, token in enumerate(path))
        return math.fsum(steps)


def likeliest(logprobs: Sequence[float], paths: Sequence[Tokens]) -> int:
    """The index of the likeliest option, and of the first in a tie. This rule is frozen.

    "York" is always likelier than "York Road", so an option that begins others keeps only the
    probability that they leave.
    """
    own: dict[int, float] = {}
    for i, path in sorted(enumerate(paths), key=lambda pair: -len(pair[1])):
        longer = sum(share for j, share in own.items() if paths[j][: len(path)] == path)
        own[i] = math.exp(logprobs[i] - max(logprobs)) - longer
    return max(range(len(paths)), key=own.__getitem__)


class Closed:
    """Greedy decoding among the tokens that spell an option. It ends once one option is left."""

    def __init__(self, paths: list[Tokens], end_token: int) -> None:
        self._paths = [(*path, end_token) for path in paths]
        self.budget = max(map(len, self._paths))
        self.tokens: list[int] = []
        self._agreed: bool | None = None
        self._probabilities: tuple[float, ...] = ()

    def _options_left(self) -> list[int]:
        written = tuple(self.tokens)
        return [i for i, path in enumerate(self._paths) if path[: len(written)] == written]

    def wanted(self) -> list[int]:
        """The tokens that may come next."""
        return sorted({self._paths[i][len(self.tokens)] for i in self._options_left()})

    def advance(self, prediction: Prediction) -> None:
        logprobs = prediction.logprobs
        token = max(logprobs, key=logprobs.__getitem__)
        at_first_branch = self._agreed is None and len(logprobs) > 1
        if at_first_branch:
            self._agreed = prediction.greedy == token
            shares = (math.exp(logprobs[path[len(self.tokens)]]) for path in self._paths)
            self._probabilities = tuple(float(f"{share:.4g}") for share in shares)
        self.tokens.append(token)

    @property
    def done(self) -> bool:
        return len(self._options_left()) <= 1

    def answer(self) -> Answer:
        choice = self._options_left()[0]
        return Answer(choice=choice, agreed=self._agreed, probabilities=self._probabilities)


class Free:
    """Greedy decoding until an end token, the stop text or the budget."""

    def __init__(self, decoding: Decoding, tokenizer: Any, end_tokens: set[int]) -> None:
        self._tokenizer = tokenizer
        self._stop = decoding.stop
        self._end_tokens = end_tokens
        self.budget = decoding.max_new_tokens
        self.tokens: list[int] = []

    def _text(self, tokens: Sequence[int]) -> str:
        kept = [token for token in tokens if token not in self._end_tokens]
        return str(self._tokenizer.decode(kept, clean_up_tokenization_spaces=False))

    def _has_ended(self, tokens: Sequence[int]) -> bool:
        if tokens and tokens[-1] in self._end_tokens:
            return True
        if not self._stop:
            return False
        # A token is at least one byte, so a new occurrence of the stop text lies in this tail.
        return self._stop in self._text(tokens[-len(self._stop.encode()) :])

    def _is_complete(self, tokens: Sequence[int]) -> bool:
        return len(tokens) >= self.budget or self._has_ended(tokens)

    def wanted(self) -> list[int]:
        """No token is asked about, since the greedy one is taken."""
        return []

    def advance(self, prediction: Prediction) -> None:
        self.tokens.append(prediction.greedy)

    @property
    def done(self) -> bool:
        return self._is_complete(self.tokens)

    def answer(self) -> Answer:
        return Answer(reply=self._text(self.tokens), truncated=not self._has_ended(self.tokens))


class Steered(Free):
    """Free decoding for a replay: a close call goes to the token that follows a known reply.

    Its predictions must hold the log-probabilities of the likeliest few tokens.
    """

    def __init__(
        self, decoding: Decoding, tokenizer: Any, end_tokens: set[int], reply: str, tolerance: float
    ) -> None:
        super().__init__(decoding, tokenizer, end_tokens)
        self._reply = reply
        self._gap = -math.log1p(-tolerance)
        self.close_calls = 0

    def advance(self, prediction: Prediction) -> None:
        logprobs = prediction.logprobs
        least = max(logprobs.values()) - self._gap
        close = [token for token, logprob in logprobs.items() if logprob >= least]
        if len(close) > 1:
            self.close_calls += 1
        following = [token for token in close if self._follows([*self.tokens, token])]
        self.tokens.append(max(following or close, key=logprobs.__getitem__))

    def _follows(self, tokens: Sequence[int]) -> bool:
        text = self._text(tokens)
        if self._is_complete(tokens):
            return text == self._reply
        # A token may hold only a part of a character.
        return self._reply.startswith(text.rstrip("\ufffd"))
