"""From tidy scores to tidy results: a row per number, with its interval and the answers behind it."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dangerband_core.statistics.bootstrap import Estimate, Statistic, bootstrap
from dangerband_core.statistics.curves import harmed
from dangerband_core.statistics.provenance import Behind, Condition
from dangerband_core.statistics.scores import POLICIES, difference, pooled_name, side_by_side
from dangerband_core.statistics.verdicts import Finding, band_test

KEYS = ["experiment", "dataset", "model", "arm", "dose", "metric"]
NUMBERS = ["value", "ci_low", "ci_high"]
COLUMNS = ["source", *KEYS, *NUMBERS, "significant", "n"]
"""Of a result. They are those of the paper's numbers, in `params/reported.csv`."""
SHARES = {**{policy: (policy, "correct") for policy in POLICIES}, "stale": ("full", "stale")}
"""The policy and the outcome that `per_scenario` counts for each of these columns."""
By = str | Sequence[str]


class _Form(NamedTuple):
    """What an expression is, found by evaluating it."""

    policies: set[str]
    weights: dict[str, float]
    """Of `SHARES`, if it is a weighted sum of those."""
    contrast: bool
    """Whether it is zero wherever its columns are equal."""


class _Group(NamedTuple):
    keys: dict[str, Any]
    scores: pd.Series
    """One for each scenario."""
    behind: Behind
    signed: bool = False
    net_effect: bool = False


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
        return rows.assign(significant=significant(rows)) if any(group.net_effect for group in groups) else rows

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

    def band(self, scores: pd.DataFrame) -> Finding:
        """The band test on scores at one dose, with the answers behind the contrast that decides it."""
        finding, _ = band_test(side_by_side(scores, "full - reset"), self)
        if row := finding.tested:
            pair = row["model"], row["against"]
            sides = scores[scores.model == pair[0]] if pair[1] == "zero" else difference(scores, model=pair)
            row["answers"] = next(_groups(sides, "full - reset", ())).behind
        return finding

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
            groups.append(_Group(_keys(rows, by, behind), parts[0][0].scores, behind, signed=bool(min(draws) < 0)))
        return _results(metric, groups, by, limits, ["infinite"])

    def _limits(self, groups: list[_Group], rule: Callable[[Estimate, int], pd.DataFrame]) -> list[dict[str, Any]]:
        """Groups on the same scenarios are resampled together. The rule is told how many such sets there are."""
        batches: dict[tuple[bytes, ...], dict[int, pd.Series]] = {}
        for i, group in enumerate(groups):
            batches.setdefault(tuple(codes.tobytes() for codes in group.scores.index.codes), {})[i] = group.scores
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


def _form(scores: pd.DataFrame, expression: str) -> _Form:
    used = [column for column in scores if column in re.findall(r"\w+", expression)]
    numeric = [column for column in used if pd.api.types.is_numeric_dtype(scores[column])]
    # Each column alone, then all of them equal, then two points at which a sum must hold too.
    steps = np.arange(len(numeric))
    points = np.vstack([np.eye(len(numeric)), steps * 0 + 0.3, 0.9 - steps / 7, 0.1 + steps / 7])
    trial = (
        scores[used].iloc[[0] * len(points)].reset_index(drop=True).assign(**dict(zip(numeric, points.T, strict=True)))
    )
    values = trial.assign(value=trial.eval(expression)).value.to_numpy(float)
    is_sum = set(used) <= set(SHARES) and np.allclose(points @ values[:-3], values)
    policies = {SHARES[column][0] for column in used if column in SHARES}
    if not policies or set(used) - {*SHARES, "chance"}:  # a column of one's own may have been made from any of them
        policies = {policy for policy in POLICIES if scores[policy].notna().any()}
    weights = {column: weight for column, weight in zip(numeric, values, strict=False) if is_sum and weight}
    return _Form(policies, weights if scores.chance.notna().all() else {}, abs(values[-3]) < 1e-9)


def _groups(scores: pd.DataFrame, expression: str, by: By) -> Iterator[_Group]:
    columns = list(dict.fromkeys([*_listed(by), "experiment", "dataset", "stratum", "scenario_id", "source"]))
    scored = scores[columns].assign(score=scores.eval(expression).astype(float)).dropna(subset="score")
    if scored.empty:
        return
    form, subtracted = _form(scores, expression), max(map(len, scored.source)) > 1
    signed = bool(form.contrast or subtracted or (scored.score < 0).any())
    net_effect = form.weights == {"full": 1, "reset": -1} and not subtracted
    scenarios = scored.groupby(["stratum", "scenario_id"])
    index, codes = scenarios.size().index.rename(["dataset", "scenario_id"]), scenarios.ngroup()
    for _, rows in _split(scored.assign(_code=codes.to_numpy()), by):
        present, place = np.unique(rows["_code"], return_inverse=True)
        each = pd.Series(np.bincount(place, rows.score) / np.bincount(place), index[present])
        behind = _behind(rows.source.tolist(), form)
        yield _Group(_keys(rows, by, behind), each, behind, signed, net_effect)


def _behind(sources: list[tuple[Any, ...]], form: _Form) -> Behind:
    ids, counts = defaultdict[Condition, set[str]](set), Counter[Condition]()
    for source in chain.from_iterable(sources):
        ids[cell := source[1:5]].add(source[5])
        counts[cell] += source[0]
    scenarios, weights = dict[Condition, frozenset[str]](), defaultdict[tuple[Condition, str], float](float)
    for cell, its in ids.items():
        keys = {policy: (*cell[:3], policy, cell[3] * (policy == "full")) for policy in form.policies}
        scenarios |= {key: frozenset(its).union(scenarios.get(key, ())) for key in keys.values()}
        for column, weight in form.weights.items():
            policy, outcome = SHARES[column]
            weights[keys[policy], outcome] += weight * counts[cell] / len(sources)
    return Behind(scenarios, dict(weights))


def _keys(rows: pd.DataFrame, by: By, behind: Behind) -> dict[str, Any]:
    doses = {dose for *_, dose in behind.scenarios} - {0}
    return {
        "experiment": rows.experiment.iloc[0],
        "dataset": pooled_name(rows.dataset.unique()),
        "dose": doses.pop() if len(doses) == 1 else 0,
        **{key: rows[key].iloc[0] for key in _listed(by)},
    }


def _results(
    metric: str, groups: Sequence[_Group], by: By, limits: Sequence[dict[str, Any]], more: Sequence[str] = ()
) -> pd.DataFrame:
    given = {"source": "measured", "side": "Measured", "metric": metric, "model": "", "arm": "", "dose": 0}
    given |= {"significant": "", "signed": any(group.signed for group in groups)}
    records = [given | group.keys | its | {"answers": group.behind} for group, its in zip(groups, limits, strict=True)]
    columns = dict.fromkeys([*COLUMNS, *_listed(by), "detectable", *more, "answers", "signed", "side"])
    types = dict.fromkeys([*NUMBERS, "n", "detectable"], float) | dict.fromkeys(("model", "arm", "dataset"), str)
    return pd.DataFrame(records, columns=list(columns)).astype(types | {"dose": int}).dropna(subset="value")


def no_results() -> pd.DataFrame:
    return _results("", [], (), [])


def significant(rows: pd.DataFrame) -> pd.Series:
    """Whether each interval shows a harm, as the paper's bold type does."""
    return harmed(rows).map({True: "true", False: "false"}).astype(str).where(rows.ci_high.notna(), "")
