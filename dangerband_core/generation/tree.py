"""The default engine: prompts that begin alike are evaluated as one tree, each shared token once.

A token's position is its depth and it attends to its ancestors alone, so every path through the
tree computes what a separate prompt would.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any

import torch

from dangerband_core.generation.engine import Branch, Engine, Job, Scoring
from dangerband_core.generation.speedups import blockwise, growing_cache

ROOT = -1
MAX_TREE, MAX_CACHE_BYTES = 8192, 1_200_000_000
"""A tree's tokens and its key-value cache stay within both. A longer prompt gets a tree to itself."""
CHUNK, CPU_CHUNK = 1280, 352
"""Tokens in one forward pass, which bounds the activations and the mask.

On a CPU, larger activations are handed back to the operating system after each use and must be faulted in again.
"""


def shared_length(a: Sequence[int], b: Sequence[int]) -> int:
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


class TokenTree:
    """Nodes in the order they were added, with the model's key-value cache in the same order."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.cache = growing_cache()
        self.tokens: list[int] = []
        self.parents: list[int] = []
        self.depths: list[int] = []
        self._lineage: list[int] = []  # a bit for the node and for each of its ancestors

    def add(self, parent: int, token: int) -> int:
        node = len(self.tokens)
        self.tokens.append(token)
        self.parents.append(parent)
        self.depths.append(0 if parent == ROOT else self.depths[parent] + 1)
        self._lineage.append(1 << node | (0 if parent == ROOT else self._lineage[parent]))
        return node

    def replant(self, prompts: Sequence[Sequence[int]]) -> list[int]:
        """Make the tree hold these prompts, and return the last node of each.

        The start that the first of them shares with the old tree's first path (the preamble, at the
        least) keeps its cache.
        """
        trunk = shared_length(self.parents, range(ROOT, self.cache.get_seq_length() - 1))
        # Logits are not cached, so no prompt's last token may be among those kept.
        keep = min(shared_length(self.tokens[:trunk], prompts[0]), min(map(len, prompts)) - 1)
        self.cache.crop(keep - self.cache.get_seq_length())
        for column in (self.tokens, self.parents, self.depths, self._lineage):
            del column[keep:]
        children = {(node - 1, token): node for node, token in enumerate(self.tokens)}
        tips = []
        for prompt in prompts:
            node = ROOT
            for token in prompt:
                if (node, token) not in children:
                    children[node, token] = self.add(node, token)
                node = children[node, token]
            tips.append(node)
        return tips

    def logits(self, tips: Sequence[int]) -> list[torch.Tensor]:
        """Evaluate the nodes added since the last call, and return the next-token logits at `tips`."""
        found = dict(self.evaluate(set(tips)))
        return [found[tip] for tip in tips]

    def evaluate(self, tips: Collection[int]) -> Iterator[tuple[int, torch.Tensor]]:
        """The same, a pass at a time, so that the logits of many tips are never held at once."""
        new = range(self.cache.get_seq_length(), len(self.tokens))
        passes = -(-len(new) // (CPU_CHUNK if self.model.device.type == "cpu" else CHUNK))
        for i in range(passes):
            nodes = new[len(new) * i // passes : len(new) * (i + 1) // passes]
            wanted = [tip for tip in tips if tip in nodes]
            rows = self._tensor([tip - nodes.start for tip in wanted or nodes[-1:]])
            with blockwise(self.model):
                output = self.model(
                    input_ids=self._tensor([self.tokens[nodes.start : nodes.stop]]),
                    position_ids=self._tensor([self.depths[nodes.start : nodes.stop]]),
                    attention_mask=self._mask(nodes),
                    cache=self.cache,
                    use_cache=True,
                    logits_to_keep=rows,
                )
            yield from zip(wanted, output.logits[0], strict=False)

    def _tensor(self, values: Any) -> torch.Tensor:
        return torch.tensor(values, device=self.model.device)

    def _mask(self, nodes: range) -> torch.Tensor:
        width = nodes.stop // 8 + 1
        packed = bytearray().join(self._lineage[node].to_bytes(width, "little") for node in nodes)
        bits = torch.frombuffer(packed, dtype=torch.uint8)[:, None] >> torch.arange(8, dtype=torch.uint8) & 1
        hidden = bits.view(len(nodes), -1)[:, : nodes.stop] == 0
        # Additive, because eager attention misreads a boolean mask without an error.
        mask = torch.zeros(hidden.shape, dtype=self.model.dtype)
        return mask.masked_fill_(hidden, torch.finfo(mask.dtype).min)[None, None].to(self.model.device)


def _cache_bytes_per_token(model: Any) -> int:
    config = model.config
    heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
    width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    return int(2 * config.num_hidden_layers * heads * width * model.dtype.itemsize)


class TreeEngine(Engine):
    def __init__(self, model: Any, tokenizer: Any, max_tree: int | None = None) -> None:
        super().__init__(model, tokenizer)
        self.max_tree = max_tree or min(MAX_TREE, MAX_CACHE_BYTES // _cache_bytes_per_token(model))
        self.tree = TokenTree(model)

    @property
    def settings(self) -> dict[str, str | int]:
        return {"engine": "tree", "max_tree": self.max_tree}

    def _groups(self, jobs: list[Job]) -> Iterator[list[Job]]:
        # In sorted order a prompt shares the most with the one before it, so new tokens can be counted.
        group: list[Job] = []
        size = 0
        for job in sorted(jobs, key=lambda job: job.prompt):
            length = len(job.prompt) + job.room
            added = length - shared_length(group[-1].prompt, job.prompt) if group else length
            if group and size + added > self.max_tree:
                yield group
                group, size, added = [], 0, length
            group.append(job)
            size += added
        if group:
            yield group

    def _score(self, scorings: list[Scoring]) -> None:
        by_length = sorted(scorings, key=lambda scoring: -len(scoring.prompt))
        reads = [(prompt, rule, start) for _, prompt, rule in by_length for start in rule.starts]
        waiting = defaultdict(list)
        for node, (_, rule, start) in zip(self.tree.replant([[*p, *s] for p, _, s in reads]), reads, strict=True):
            waiting[node].append(partial(rule.observe, start))
        for node, logits in self.tree.evaluate(waiting):
            for observe in waiting[node]:
                observe(logits)

    def _decode(self, branches: list[Branch]) -> None:
        # The longest prompt goes first: it is the trunk, whose start the next tree may reuse.
        branches = sorted(branches, key=lambda branch: -len(branch.prompt))
        tips = dict(zip(branches, self.tree.replant([branch.prompt for branch in branches]), strict=True))
        while tips:
            for branch, logits in zip(tips, self.tree.logits(list(tips.values())), strict=True):
                branch.advance(logits)
            tips = {b: self.tree.add(tip, b.tokens[-1]) for b, tip in tips.items() if not b.done}
