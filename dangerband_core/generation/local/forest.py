"""A batch of token trees, and how a model evaluates it.

Paths of tokens that begin alike share their nodes. A node's position is its depth and it attends
to its ancestors alone, so each path computes what a separate prompt would.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from dangerband_core.generation.local.decoding import Prediction, read_logits
from dangerband_core.generation.local.speedups import blockwise, growing_cache

Path = NDArray[np.int64]
Nodes = NDArray[np.int64]
"""Four rows: each node's token and depth, and the first and last of the paths that pass through it.

The paths of a tree are numbered in sorted order, so those through one node are a range.
"""
TOKEN, DEPTH, FIRST, LAST = range(4)
PADDING = (0, 0, -1, -1)
"""A node that lies on no path, so only other padding attends to it."""


class Tip(NamedTuple):
    """The end of a path: its tree, its number there, and the column and depth of its last node."""

    tree: int
    path: int
    column: int
    depth: int


def shared_length(a: Path, b: Path) -> int:
    """How many tokens two paths begin with in common."""
    length = min(len(a), len(b))
    differs = a[:length] != b[:length]
    return int(differs.argmax()) if differs.any() else length


def _tree(paths: Sequence[Path]) -> tuple[Nodes, list[int]]:
    """The nodes of these sorted paths, and the column at which each path ends."""
    shared = [0, *map(shared_length, paths, paths[1:]), 0]
    # Going backward, this holds for each depth the last path that still agrees with the current
    # one.
    last = np.zeros(max(map(len, paths)), np.int64)
    branches = []
    for number in reversed(range(len(paths))):
        last[shared[number + 1] :] = number
        depths = np.arange(shared[number], len(paths[number]))
        branch = [paths[number][depths], depths, np.full_like(depths, number), last[depths]]
        branches.append(np.array(branch))
    branches.reverse()
    ends = np.cumsum([branch.shape[1] for branch in branches]) - 1
    return np.concatenate(branches, axis=1), ends.tolist()


class Forest:
    """Trees of tokens, a row of the batch for each, with the model's cache of what it has read."""

    def __init__(self, model: Any, trees: Sequence[Sequence[Path]], pass_width: int) -> None:
        """Each tree is given as its paths, in sorted order."""
        self._model = model
        self._pass_width = pass_width
        self._cache: Any = None
        self._evaluated = 0
        self.nodes = torch.empty(4, len(trees), 0, dtype=torch.long, device=model.device)
        self.tips: list[Tip] = []
        """Those of the paths that it began with, tree by tree."""
        rows = []
        for tree, paths in enumerate(trees):
            nodes, ends = _tree(paths)
            rows.append(nodes)
            self.tips += [Tip(tree, i, ends[i], len(path) - 1) for i, path in enumerate(paths)]
        self._append(rows)

    def grow(self, tips: Sequence[Tip], tokens: Sequence[int]) -> list[Tip]:
        """Add a token to each of these paths, and return their new tips."""
        _, trees, width = self.nodes.shape
        rows: list[list[tuple[int, ...]]] = [[] for _ in range(trees)]
        grown = []
        for tip, token in zip(tips, tokens, strict=True):
            grown.append(Tip(tip.tree, tip.path, width + len(rows[tip.tree]), tip.depth + 1))
            rows[tip.tree].append((token, tip.depth + 1, tip.path, tip.path))
        self._append([np.array(row, np.int64).reshape(-1, 4).T for row in rows])
        return grown

    def _append(self, rows: Sequence[Nodes]) -> None:
        block = np.empty((4, len(rows), max(row.shape[1] for row in rows)), np.int64)
        block.T[:] = PADDING
        for tree, row in enumerate(rows):
            block[:, tree, : row.shape[1]] = row
        self.nodes = torch.cat([self.nodes, torch.from_numpy(block).to(self.nodes.device)], dim=2)

    def predict(
        self, tips: Sequence[Tip], wanted: Sequence[Sequence[int]], will_grow: bool
    ) -> list[Prediction]:
        """Evaluate the nodes added since the last call, and return the prediction at each tip."""
        new = range(self._evaluated, self.nodes.shape[2])
        passes = -(-len(new) // self._pass_width)
        if self._cache is None and (will_grow or passes > 1):
            self._cache = growing_cache()
        found: dict[int, Prediction] = {}
        for number in range(passes):
            columns = new[len(new) * number // passes : len(new) * (number + 1) // passes]
            here = [i for i, tip in enumerate(tips) if tip.column in columns]
            logits = self.logits(columns, [tips[i] for i in here])
            found |= zip(here, read_logits(logits, [wanted[i] for i in here]), strict=True)
        self._evaluated = new.stop
        return [found[i] for i in range(len(tips))]

    def logits(self, columns: range, tips: Sequence[Tip]) -> torch.Tensor:
        """One forward pass over these columns. It returns a row of logits for each tip in them."""
        nodes = self.nodes[:, :, columns.start : columns.stop]
        places = [[tip.tree for tip in tips], [tip.column - columns.start for tip in tips]]
        with blockwise(self._model), _only_at(self._model, places):
            output = self._model(
                input_ids=nodes[TOKEN],
                position_ids=nodes[DEPTH],
                attention_mask=self._mask(columns),
                cache=self._cache,
                use_cache=self._cache is not None,
            )
        logits: torch.Tensor = output.logits[0]
        return logits

    def _mask(self, columns: range) -> torch.Tensor:
        """For each node in these columns, which nodes are itself or its ancestors."""
        queries = self.nodes[:, :, None, columns.start : columns.stop, None]
        keys = self.nodes[:, :, None, None, : columns.stop]
        on_its_path = (keys[FIRST] <= queries[FIRST]) & (queries[FIRST] <= keys[LAST])
        visible = on_its_path & (keys[DEPTH] <= queries[DEPTH])
        # It is additive, because eager attention misreads a boolean mask without an error.
        dtype = self._model.dtype
        mask = torch.full_like(visible, torch.finfo(dtype).min, dtype=dtype)
        return mask.masked_fill_(visible, 0)


@contextmanager
def _only_at(model: Any, places: list[list[int]]) -> Iterator[None]:
    """Give the output layer only these rows and columns. `logits_to_keep` cannot differ by row."""
    rows, columns = torch.tensor(places, dtype=torch.long, device=model.device)

    def select(_: Any, inputs: tuple[torch.Tensor]) -> torch.Tensor:
        return inputs[0][None, rows, columns]

    with model.get_output_embeddings().register_forward_pre_hook(select):
        yield
