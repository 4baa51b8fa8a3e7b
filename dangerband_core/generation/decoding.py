"""The three decodings, as rules about token ids that both engines follow."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from dangerband_core.errors import DangerbandError
from dangerband_core.generation.requests import Answer, Decoding


def encode(tokenizer: Any, text: str) -> list[int]:
    # The prompt already holds any start token; the tokenizer must not add a second.
    return list(tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])


def _spell(decoding: Decoding, tokenizer: Any) -> list[tuple[int, ...]]:
    # Options follow a stem, and some tokenizers spell a word differently at the start of a text.
    anchor, space = ("is\n", "") if decoding.joined else ("is", " ")
    start = len(encode(tokenizer, anchor))
    paths = [tuple(encode(tokenizer, f"{anchor}{space}{option}")[start:]) for option in decoding.options]
    if len(set(paths) - {()}) < max(len(paths), 2):
        raise DangerbandError(f"The tokenizer cannot tell these options apart: {decoding.options}")
    return paths


def check_logits(logits: torch.Tensor) -> None:
    if logits.isnan().any():
        raise DangerbandError("The model's logits are not numbers. Try another dtype.")


class Scored:
    """The likelihood of each whole option. An engine shows it the logits after each of `starts`, in any order."""

    def __init__(self, decoding: Decoding, tokenizer: Any) -> None:
        self._paths = _spell(decoding, tokenizer)
        self.starts = sorted({path[:end] for path in self._paths for end in range(len(path))})
        self.budget = max(map(len, self._paths))
        self._terms: list[list[float]] = [[] for _ in self._paths]
        self._greedy = -1

    def observe(self, start: tuple[int, ...], logits: torch.Tensor) -> None:
        check_logits(logits)
        logprobs = logits.float().log_softmax(-1)
        for path, terms in zip(self._paths, self._terms, strict=True):
            if len(path) > len(start) and path[: len(start)] == start:
                terms.append(float(logprobs[path[len(start)]]))
        if not start:
            self._greedy = int(logits.argmax())

    def answer(self) -> Answer:
        logprobs = tuple(round(math.fsum(terms), 4) for terms in self._terms)
        choice = likeliest(logprobs, self._paths)
        return Answer(choice=choice, agreed=self._greedy == self._paths[choice][0], logprobs=logprobs)


def likeliest(logprobs: Sequence[float], paths: Sequence[tuple[int, ...]]) -> int:
    """The frozen rule: the likeliest option, and the first in a tie.

    "York" is always likelier than "York Road", so an option that begins others keeps only what they leave.
    """
    own: dict[int, float] = {}
    for i, path in sorted(enumerate(paths), key=lambda pair: -len(pair[1])):
        longer = sum(share for j, share in own.items() if paths[j][: len(path)] == path)
        own[i] = math.exp(logprobs[i] - max(logprobs)) - longer
    return max(range(len(paths)), key=own.__getitem__)


class Closed:
    """Greedy over the trie of options. It ends as soon as one option is left."""

    def __init__(self, decoding: Decoding, tokenizer: Any) -> None:
        self._paths = [(*path, tokenizer.eos_token_id) for path in _spell(decoding, tokenizer)]
        self.budget = max(map(len, self._paths))

    def options_left(self, tokens: Sequence[int]) -> list[int]:
        return [i for i, path in enumerate(self._paths) if path[: len(tokens)] == tuple(tokens)]

    def allowed(self, tokens: Sequence[int]) -> list[int]:
        return sorted({self._paths[i][len(tokens)] for i in self.options_left(tokens)})

    def done(self, tokens: Sequence[int]) -> bool:
        return len(self.options_left(tokens)) <= 1

    def at_first_branch(self, tokens: Sequence[int]) -> bool:
        return len(self.options_left(tokens)) == len(self._paths) and len(self.allowed(tokens)) > 1

    def answer(self, tokens: Sequence[int], first_branch: torch.Tensor) -> Answer:
        step = next(i for i in range(len(tokens)) if self.at_first_branch(tokens[:i]))
        probabilities = first_branch.float().softmax(-1)[[path[step] for path in self._paths]]
        return Answer(
            choice=self.options_left(tokens)[0],
            agreed=int(first_branch.argmax()) == tokens[step],
            probabilities=tuple(float(f"{p:.4g}") for p in probabilities.tolist()),
        )


class Free:
    """Greedy until an end token, the stop text or the budget."""

    def __init__(self, decoding: Decoding, tokenizer: Any, end_tokens: set[int]) -> None:
        self._tokenizer, self._stop, self._end_tokens = tokenizer, decoding.stop, end_tokens
        self.budget = decoding.max_new_tokens

    def _text(self, tokens: Sequence[int]) -> str:
        kept = [token for token in tokens if token not in self._end_tokens]
        return str(self._tokenizer.decode(kept, clean_up_tokenization_spaces=False))

    def _ended(self, tokens: Sequence[int]) -> bool:
        if tokens and tokens[-1] in self._end_tokens:
            return True
        # A token is at least one byte, so a new occurrence of the stop text lies in this tail.
        return bool(self._stop) and self._stop in self._text(tokens[-len(self._stop.encode()) :])

    def pick(self, tokens: Sequence[int], logits: torch.Tensor) -> int:
        return int(logits.argmax())

    def done(self, tokens: Sequence[int]) -> bool:
        return len(tokens) >= self.budget or self._ended(tokens)

    def answer(self, tokens: Sequence[int]) -> Answer:
        return Answer(reply=self._text(tokens), truncated=not self._ended(tokens))


class Steered(Free):
    """Greedy, except that a close call goes to the token that follows a known reply."""

    def __init__(self, decoding: Decoding, tokenizer: Any, end_tokens: set[int], reply: str, tolerance: float) -> None:
        super().__init__(decoding, tokenizer, end_tokens)
        self._reply, self._gap = reply, -math.log1p(-tolerance)
        self.close_calls = 0

    def pick(self, tokens: Sequence[int], logits: torch.Tensor) -> int:
        top = logits.float().topk(8)
        close: list[int] = top.indices[top.values >= top.values[0] - self._gap].tolist()
        self.close_calls += len(close) > 1
        return next((token for token in close if self._follows([*tokens, token])), close[0])

    def _follows(self, tokens: Sequence[int]) -> bool:
        text = self._text(tokens)
        # A token may hold only a part of a character.
        return text == self._reply if self.done(tokens) else self._reply.startswith(text.rstrip("\ufffd"))
