"""What an expression such as "full - reset" says, read from its syntax."""

import ast
import re
from typing import NamedTuple

import pandas as pd

from dangerband_core.statistics.non_answers import POLICIES

SHARES = {
    "reset": ("reset", "correct"),
    "selective": ("selective", "correct"),
    "full": ("full", "correct"),
    "stale": ("full", "stale"),
}
"""The policy and the outcome that each of these columns of scores counts."""


class Meaning(NamedTuple):
    """What is known of an expression on some scores."""

    policies: set[str]
    """Those whose answers stand behind it."""
    weights: dict[str, float]
    """If it is a weighted sum of `SHARES`: the weight of each. Otherwise empty."""
    is_difference: bool
    """Whether zero means "no effect", so that it is shown with its sign."""


def meaning_of(expression: str, scores: pd.DataFrame) -> Meaning:
    """The meaning of an expression for `DataFrame.eval` on these scores."""
    columns = set(re.findall(r"\w+", expression)) & set(scores.columns)
    policies = {SHARES[column][0] for column in columns & set(SHARES)}
    # A column of one's own may have been made from any policy.
    if not policies or columns - {*SHARES, "chance"}:
        policies = {policy for policy in POLICIES if scores[policy].notna().any()}
    try:
        tree = ast.parse(expression.strip(), mode="eval").body
    except SyntaxError:  # pandas also takes `quoted names`
        return Meaning(policies, {}, False)
    are_shares = scores.chance.notna().all()  # scores of anything but accuracy have no chance
    weights = _weights(tree) if are_shares else None
    nonzero = {name: weight for name, weight in (weights or {}).items() if weight}
    return Meaning(policies, nonzero, _is_difference(tree))


def _weights(node: ast.expr) -> dict[str, float] | None:
    """How often each share is counted, or None if this is no weighted sum of shares."""
    match node:
        case ast.Name(id=name) if name in SHARES:
            return {name: 1}
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return _scaled(operand, -1)
        case ast.BinOp(left, ast.Div(), ast.Constant(int() | float() as divisor)) if divisor:
            return _scaled(left, 1 / divisor)
        case ast.BinOp(ast.Constant(int() | float() as factor), ast.Mult(), right):
            return _scaled(right, factor)
        case ast.BinOp(left, ast.Add() | ast.Sub() as operator, right):
            first = _weights(left)
            second = _scaled(right, 1 if isinstance(operator, ast.Add) else -1)
            if first is not None and second is not None:
                return {name: first.get(name, 0) + second.get(name, 0) for name in first | second}
    return None


def _scaled(node: ast.expr, factor: float) -> dict[str, float] | None:
    weights = _weights(node)
    return weights and {name: factor * weight for name, weight in weights.items()}


def _is_difference(node: ast.expr) -> bool:
    """Whether this subtracts one column from another, or is a multiple or a sum of such."""
    if isinstance(node, ast.UnaryOp):
        return _is_difference(node.operand)
    if not isinstance(node, ast.BinOp):
        return False
    sides = (node.left, node.right)
    if isinstance(node.op, ast.Sub):
        return not any(isinstance(side, ast.Constant) for side in sides)
    if isinstance(node.op, ast.Add):
        return all(map(_is_difference, sides))
    return any(map(_is_difference, sides))
