"""From tidy scores to tidy results: a row per number, with its interval and the answers behind it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dangerband_core.results import as_rows, significant_harm
from dangerband_core.scoring.behind import Behind
from dangerband_core.scoring.scores import POLICIES, pooled_name
from dangerband_core.statistics.bootstrap import Estimate, Statistic, bootstrap

By = str | Sequence[str]
POLICY_OF = {"reset": "reset", "selective": "selective", "full": "full", "stale": "full", "chance": "reset"}


class _Group(NamedTuple):
    keys: dict[str, Any]
    scores: pd.Series
    """One for each scenario."""
    behind: Behind


@dataclass(frozen=True)
class Bootstrap:
    """Each method takes scores and an expression in their columns, such as "full - reset", as `DataFrame.eval` does.

    There is a result for each group of `by`. Rows of a group that share a scenario are averaged first.
    Scenarios are resampled within each `stratum`.
    """

    draws: int = 10_000
    seed: int = 0

    def __call__(self, scores: pd.DataFrame | pd.Series, statistic: Statistic | None = None) -> Estimate:
        return bootstrap(scores, statistic, draws=self.draws, seed=self.seed)

    def mean(self, metric: str, scores: pd.DataFrame, expression: str, by: By = ()) -> pd.DataFrame:
        """Means, with the paper's pointwise 95% intervals."""
        groups = list(_groups(scores, expression, by))
        rows = _results(metric, groups, by, self._limits(groups, lambda estimate, _: estimate.pointwise()))
        # Whatever it is called: accuracy under Full minus Reset, and not a difference between two of those.
        accuracies = scores.chance.notna().all() and scores.source.map(len).eq(1).all()
        net_effect = accuracies and expression.replace(" ", "") == "full-reset"
        return rows.assign(significant=significant_harm(rows)) if net_effect else rows

    def jointly(
        self, scores: pd.DataFrame, expression: str, by: By = (), within: By = (), bound: float = 1
    ) -> pd.DataFrame:
        """Means, with the wider intervals that verdicts use: they hold all at once, or `within` each such group.

        Groups on different scenarios share the 5% equally. `bound` is the most that a scenario could score.
        """

        def rule(estimate: Estimate, share: int) -> pd.DataFrame:
            return estimate.simultaneous(level=1 - 0.05 / share, bound=bound)

        families = [list(_groups(rows, expression, by)) for _, rows in _split(scores, within)]
        limits = [its for groups in families for its in self._limits(groups, rule)]
        return _results("simultaneous", list(chain(*families)), by, limits)

    def fit(
        self,
        metric: str,
        function: Callable[..., Any],
        scores: pd.DataFrame,
        *expressions: str,
        over: str,
        by: By = (),
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Any function of means, such as a slope, with a percentile interval.

        For each expression it gets a frame of means: a row per resample and a column per value of `over`.
        It returns a number per row. `infinite` is the share of resamples in which that is not finite.
        """
        groups, limits = [], []
        for _, rows in _split(scores, by):
            parts = [list(_groups(rows, expression, over)) for expression in expressions]
            if not all(parts):
                continue
            means = [self(pd.concat({g.keys[over]: g.scores for g in part}, axis=1)) for part in parts]
            frames = (pd.DataFrame(np.vstack([m.value, m.draws]), columns=m.value.index) for m in means)
            value, *draws = np.asarray(function(*frames), dtype=float).ravel()
            estimate = Estimate(pd.Series([value]), np.array(draws)[:, None], means[0].n, means[0].strata)
            limits.append({**estimate.pointwise(level).iloc[0], "infinite": np.isinf(draws).mean()})
            behind = Behind.joined(group.behind for part in parts for group in part)
            groups.append(_Group(_keys(rows, by, behind), parts[0][0].scores, behind))
        return _results(metric, groups, by, limits, ["infinite"])

    def _limits(self, groups: list[_Group], rule: Callable[[Estimate, int], pd.DataFrame]) -> list[dict[str, Any]]:
        """Groups on the same scenarios are resampled together. The rule is told how many such sets there are."""
        batches: dict[tuple[Any, ...], dict[int, pd.Series]] = {}
        for i, group in enumerate(groups):
            batches.setdefault(tuple(group.scores.index), {})[i] = group.scores
        limits: dict[int, dict[str, Any]] = {}
        for batch in batches.values():
            limits |= rule(self(pd.DataFrame(batch)), len(batches)).to_dict("index")
        return [limits[i] for i in range(len(groups))]


def summarize(metric: str, rows: pd.DataFrame, function: Callable[[pd.DataFrame], float], by: By = ()) -> pd.DataFrame:
    """A number with no interval from each group of results, such as ρ* from a model's Δ at every dose."""
    groups, values = [], []
    for _, group in _split(rows, by):
        behind = Behind.joined(group.answers)
        keys = {key: group[key].iloc[0] for key in ("experiment", "dataset", *_listed(by))}
        groups.append(_Group(keys, pd.Series(), behind))
        values.append({"value": function(group)})
    return _results(metric, groups, by, values)


def _listed(by: By) -> list[str]:
    return [by] if isinstance(by, str) else list(by)


def _split(rows: pd.DataFrame, by: By) -> Any:
    return rows.groupby(_listed(by) or np.zeros(len(rows)), sort=False)


def _groups(scores: pd.DataFrame, expression: str, by: By) -> Iterator[_Group]:
    columns = set(re.findall(r"\w+", expression)) & set(scores)
    policies = {POLICY_OF[column] for column in columns & set(POLICY_OF)}
    if columns - set(POLICY_OF):  # a column of the notebook's own may have been made from any of them
        policies = {policy for policy in POLICIES if scores[policy].notna().any()}
    scored = scores.assign(score=scores.eval(expression).astype(float)).dropna(subset="score")
    for _, rows in _split(scored, by):
        each = rows.groupby(["stratum", "scenario_id"]).score.mean()
        behind = Behind(
            (experiment, arm, model, policy, dose * (policy == "full"), scenario_id)
            for sources in rows.source
            for experiment, arm, model, dose, scenario_id in sources
            for policy in policies
        )
        yield _Group(_keys(rows, by, behind), each.rename_axis(["dataset", "scenario_id"]), behind)


def _keys(rows: pd.DataFrame, by: By, behind: Behind) -> dict[str, Any]:
    doses = {dose for *_, dose, _ in behind} - {0}
    return {
        "experiment": rows.experiment.iloc[0],
        "dataset": pooled_name(rows.dataset),
        "dose": doses.pop() if len(doses) == 1 else 0,
        **{key: rows[key].iloc[0] for key in _listed(by)},
    }


def _results(
    metric: str, groups: list[_Group], by: By, limits: list[dict[str, Any]], more: Sequence[str] = ()
) -> pd.DataFrame:
    records = [{**group.keys, **its, "answers": group.behind} for group, its in zip(groups, limits, strict=True)]
    return as_rows(pd.DataFrame(records), {"metric": metric}, [*_listed(by), "detectable", *more, "answers"])
