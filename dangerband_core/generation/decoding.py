"""The two greedy decodings, as rules about token ids that both engines follow."""

from collections.abc import Sequence
from typing import Any

import torch

from dangerband_core.errors import DangerbandError
from dangerband_core.requests import Answer, Decoding


def encode(tokenizer: Any, text: str) -> list[int]:
    # The prompt already holds any start token; the tokenizer must not add a second.
    return list(tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])


class Closed:
    """Greedy over the trie of options. It ends as soon as one option is left."""

    def __init__(self, decoding: Decoding, tokenizer: Any) -> None:
        # Options follow a stem, and some tokenizers spell a word differently at the start of a text.
        anchor = len(encode(tokenizer, "is"))
        self._paths = [
            (*encode(tokenizer, f"is {option}")[anchor:], tokenizer.eos_token_id) for option in decoding.options
        ]
        if len(set(self._paths)) < max(len(self._paths), 2):
            raise DangerbandError(f"The tokenizer cannot tell these options apart: {decoding.options}")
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

    def done(self, tokens: Sequence[int]) -> bool:
        return len(tokens) >= self.budget or self._ended(tokens)

    def answer(self, tokens: Sequence[int]) -> Answer:
        return Answer(reply=self._text(tokens), truncated=not self._ended(tokens))
