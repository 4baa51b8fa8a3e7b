"""The tree engine: prompts that begin alike are evaluated together, each shared token once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple

import numpy as np
import torch

from dangerband_core.generation.local.decoding import Scored
from dangerband_core.generation.local.engine import Engine, Job, Rule, Scoring, Writing
from dangerband_core.generation.local.forest import Forest, Path, Tip, shared_length


class Limits(NamedTuple):
    """How much work is computed together."""

    tokens: int
    """Of a forest, padding included. A longer prompt gets a forest to itself."""
    tips: int
    """The places in a forest at which logits are read."""
    pass_width: int
    """The columns of one forward pass, which bounds the mask and the activations."""
    many_trees: bool
    """Whether unrelated prompts get trees of their own, or all share one."""


def _cache_bytes_per_token(model: Any) -> int:
    config = model.config
    heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
    width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    return int(2 * config.num_hidden_layers * heads * width * model.dtype.itemsize)


def limits_for(model: Any) -> Limits:
    """The limits that suit the model's device."""
    cache = _cache_bytes_per_token(model)
    if model.device.type == "cpu":
        # Padding would cost as much as any token here, so all prompts share one tree. A pass is
        # short because larger activations go back to the operating system, to be faulted in again.
        tokens = min(8192, 1_200_000_000 // cache)
        return Limits(tokens, tips=tokens, pass_width=352, many_trees=False)
    free, _ = torch.cuda.mem_get_info(model.device)
    free += torch.cuda.memory_reserved(model.device) - torch.cuda.memory_allocated(model.device)
    config = model.config
    # Generous bounds on what one layer holds for a token, and on a tip's logits in two precisions.
    activations = 4 * (3 * config.intermediate_size + 8 * config.hidden_size)
    logits = 10 * config.vocab_size
    # Half of the memory is for tokens, and a quarter for logits. No GPU gains from a larger batch.
    tokens = min(65_536, free // 2 // (cache + activations))
    return Limits(tokens, tips=free // 4 // logits, pass_width=4096, many_trees=True)


@dataclass
class _Tree(Generic[Rule]):
    """Jobs whose prompts will share nodes, and the most nodes and tips that they come to."""

    jobs: list[Job[Rule]] = field(default_factory=list)
    size: int = 0
    tips: int = 0


WORTH_SHARING = 1 / 16
"""A prompt begins a new tree, where there may be many, if it shares less of the last than this.

It then costs that many tokens again, and spares all that follow it attending over the last tree.
"""


class TreeEngine(Engine):
    """The default engine, for the architectures that are known to compute a tree exactly."""

    def __init__(self, model: Any, tokenizer: Any, limits: Limits | None = None) -> None:
        super().__init__(model, tokenizer)
        self.limits = limits or limits_for(model)
        if self.limits.many_trees:
            self.appetite = 4096

    @property
    def settings(self) -> dict[str, str | int]:
        return {"engine": "tree", "max_tree": self.limits.tokens}

    def _trees(self, jobs: list[Job[Rule]]) -> list[_Tree[Rule]]:
        """The jobs, divided among trees. In sorted order a prompt shares most with its neighbor."""
        trees: list[_Tree[Rule]] = []
        previous: Path = np.empty(0, np.int64)
        for job in sorted(jobs, key=lambda job: job.prompt):
            prompt = np.array(job.prompt)
            shared = shared_length(previous, prompt)
            previous = prompt
            tips = len(job.rule.starts) if isinstance(job.rule, Scored) else 1
            size = len(prompt) + (tips - 1 if isinstance(job.rule, Scored) else job.rule.budget)
            if not trees or not self._can_join(trees[-1], shared, size - shared, tips):
                trees.append(_Tree(size=shared))
            trees[-1].jobs.append(job)
            trees[-1].size += size - shared
            trees[-1].tips += tips
        return trees

    def _can_join(self, tree: _Tree[Any], shared: int, added: int, tips: int) -> bool:
        if self.limits.many_trees and shared < WORTH_SHARING * tree.size:
            return False
        return tree.size + added <= self.limits.tokens and tree.tips + tips <= self.limits.tips

    def _batches(self, jobs: list[Job[Rule]]) -> Iterator[list[list[Job[Rule]]]]:
        """Forests of trees that are alike in size, so that little of each is padding."""
        forest: list[_Tree[Rule]] = []
        for tree in sorted(self._trees(jobs), key=lambda tree: -tree.size):
            if forest and not self._fits(forest, tree):
                yield [each.jobs for each in forest]
                forest = []
            forest.append(tree)
        if forest:
            yield [each.jobs for each in forest]

    def _fits(self, forest: list[_Tree[Any]], tree: _Tree[Any]) -> bool:
        width = forest[0].size
        tips = sum(each.tips for each in forest) + tree.tips
        has_room = (len(forest) + 1) * width <= self.limits.tokens and tips <= self.limits.tips
        padding = sum(width - each.size for each in [*forest, tree])
        return self.limits.many_trees and has_room and padding <= self.limits.tokens / 8

    def _plant(self, trees: Sequence[Sequence[list[int]]]) -> tuple[Forest, list[Tip]]:
        """A forest with these paths in each tree, and the tip of each path, in the order given."""
        orders = [sorted(range(len(paths)), key=paths.__getitem__) for paths in trees]
        in_order = [
            [np.array(paths[i]) for i in order] for paths, order in zip(trees, orders, strict=True)
        ]
        forest = Forest(self.model, in_order, self.limits.pass_width)
        return forest, sorted(forest.tips, key=lambda tip: (tip.tree, orders[tip.tree][tip.path]))

    def _score(self, rows: list[list[Scoring]]) -> None:
        trees = [
            [[*job.prompt, *start] for job in row for start in job.rule.starts] for row in rows
        ]
        forest, tips = self._plant(trees)
        reads = [(job.rule, start) for row in rows for job in row for start in job.rule.starts]
        wanted = [rule.starts[start] for rule, start in reads]
        predictions = forest.predict(tips, wanted, will_grow=False)
        for (rule, start), prediction in zip(reads, predictions, strict=True):
            rule.observe(start, prediction)

    def _write(self, rows: list[list[Writing]]) -> None:
        forest, tips = self._plant([[job.prompt for job in row] for row in rows])
        rules = [job.rule for row in rows for job in row]
        while True:
            predictions = forest.predict(tips, [rule.wanted() for rule in rules], will_grow=True)
            for rule, prediction in zip(rules, predictions, strict=True):
                rule.advance(prediction)
            going_on = [i for i, rule in enumerate(rules) if not rule.done]
            if not going_on:
                return
            rules = [rules[i] for i in going_on]
            tips = forest.grow([tips[i] for i in going_on], [rule.tokens[-1] for rule in rules])
