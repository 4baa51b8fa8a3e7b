"""Which answers may be judged at all.

What then remains of non-answers is the statistics' to count.
"""

import pandas as pd

from dangerband_core.benchmark.study import Study
from dangerband_core.errors import NoVerdict
from dangerband_core.generation.faults import LIMIT, OF_THE_FORMAT, NonAnswer, no_verdict

ASK_AGAIN = "They are stored: to ask a mended server again, use a new --revision or another folder."


def check_non_answers(answers: pd.DataFrame, study: Study) -> None:
    """Refuse answers in which any condition has too many non-answers. One is always allowed.

    Each condition is judged alone, since they may gather at one dose. Where an arm sets out to
    compare formats, a reply that breaks its format does not count toward the limit.
    """
    if answers.fault.isna().all():
        return
    comparing = [
        (experiment, name)
        for experiment, arms in study.experiments.items()
        for name, arm in arms.items()
        if arm.compares_formats
    ]
    compares = pd.MultiIndex.from_frame(answers[["experiment", "arm"]]).isin(comparing)
    is_expected = compares & answers.fault.isin(OF_THE_FORMAT)
    answers = answers.assign(fault=answers.fault.mask(is_expected))
    conditions = answers.groupby(["model", "experiment", "arm", "policy", "dose"], sort=False)
    for (model, _, arm, policy, dose), rows in conditions:
        if rows.fault.count() > max(1, LIMIT * len(rows)):
            where = f" under {policy}@{dose}" if dose else f" under {policy}"
            raise refusal(model, rows, f"{where} in {arm}" if arm else where)


def refusal(model: str, answers: pd.DataFrame, where: str) -> NoVerdict:
    """The error for stored answers of which too many are non-answers."""
    faulty = answers[answers.fault.notna()]
    found = list(map(NonAnswer, faulty.fault, faulty.reply.fillna("")))
    return NoVerdict(f"{no_verdict(model, found, len(answers), where)} {ASK_AGAIN}")


def readable(answers: pd.DataFrame) -> pd.DataFrame:
    """The answers without a model's arm, if it breaks the format too often in any condition."""
    who = [answers.model, answers.arm]
    conditions = (answers.outcome == "unparsed").groupby([*who, answers.policy, answers.dose])
    return answers[conditions.transform("mean").groupby(who).transform("max") <= LIMIT]


def followed(answers: pd.DataFrame) -> pd.DataFrame:
    """The answers, without each model's formats that it cannot follow on a task.

    It cannot if more than `LIMIT` of its replies are unparsed under Reset or under Selective. Full
    has no say, so nothing that a stale note does can excuse a model.
    """
    cell = ["model", "dataset", "format"]
    baselines = answers[answers.policy != "full"]
    unparsed = baselines.assign(unparsed=baselines.outcome == "unparsed")
    worst = unparsed.groupby([*cell, "policy"]).unparsed.mean().groupby(level=cell).max()
    return answers[pd.MultiIndex.from_frame(answers[cell]).isin(worst.index[worst <= LIMIT])]


def non_answer_summary(answers: pd.DataFrame) -> str:
    """A sentence on the non-answers, if there are any. Arms share answers, and each counts once."""
    distinct = answers.drop_duplicates("key")
    kinds = ", ".join(f"{n} {fault}" for fault, n in distinct.fault.value_counts().items())
    if not kinds:
        return ""
    return (
        f"Of {len(distinct):,} replies, some are not answers, and count as wrong: {kinds}. "
        "We call an effect significant only if it also holds when they count as right."
    )
