"""The one policy on replies that are no answer.

The numbers that are shown count them as wrong. A verdict or a star must also hold with them counted
as right, since otherwise a server's refusals could pass for a harm.
"""

import pandas as pd

POLICIES = ["reset", "selective", "full"]
UNANSWERED = {policy: f"{policy}_unanswered" for policy in POLICIES}
"""The columns of scores that hold each policy's share of non-answers."""
IF_RIGHT = {"ci_low": "low_if_right", "ci_high": "high_if_right"}
"""The columns of results that hold their limits with the non-answers counted as right."""


def scores_both_ways(scores: pd.DataFrame) -> list[pd.DataFrame]:
    """The scores as they are and, if any reply was no answer, with those counted as right."""
    shares = scores.reindex(columns=list(UNANSWERED.values())).fillna(0)
    if not shares.to_numpy().any():
        return [scores]
    as_right = {policy: scores[policy] + shares[column] for policy, column in UNANSWERED.items()}
    return [scores, scores.assign(**as_right)]


def with_both_limits(results: pd.DataFrame, *if_right: pd.DataFrame) -> pd.DataFrame:
    """Results that also carry their limits from the other count, if there is one."""
    for other in if_right:
        results = results.assign(**{column: other[limit] for limit, column in IF_RIGHT.items()})
    return results


def intervals_both_ways(intervals: pd.DataFrame) -> list[pd.DataFrame]:
    """The intervals as shown and, if any reply was no answer, with those counted as right."""
    if "low_if_right" not in intervals:
        return [intervals]
    shown = intervals.drop(columns=list(IF_RIGHT.values()))
    # Results of several calls may have been joined, and only some had non-answers.
    limits = {limit: intervals[column].fillna(shown[limit]) for limit, column in IF_RIGHT.items()}
    return [shown, shown.assign(**limits)]
