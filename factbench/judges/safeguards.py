"""The checks that stand around every judge, whatever its model."""

from collections.abc import Sequence
from typing import Any

from factbench.errors import CallError
from factbench.judges import conflicts
from factbench.judges.judge import Case, Judge
from factbench.records import Response, Verdict
from factbench.text.words import clean


class Safeguarded:
    """A conflicting quantity is a contradiction, and any other needs evidence about the fact's own subject."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self.identity: dict[str, Any] = judge.identity

    async def __call__(self, response: Response, cases: Sequence[Case]) -> list[Verdict | CallError]:
        found = [conflicts.mismatch(clean(case.fact.text), _sentences(case)) for case in cases]
        undecided = [
            case for case, mismatch in zip(cases, found, strict=True) if not (mismatch and mismatch.contradicts)
        ]
        outcomes = iter(await self._judge(response, undecided) if undecided else ())
        return [
            _overruled(mismatch) if mismatch and mismatch.contradicts else _reviewed(next(outcomes), case, mismatch)
            for case, mismatch in zip(cases, found, strict=True)
        ]


def _sentences(case: Case) -> list[str]:
    return [clean(excerpt.text) for excerpt in case.evidence.excerpts]


def _overruled(mismatch: conflicts.Mismatch) -> Verdict:
    return Verdict(
        label="contradicted", probability=0, contradiction=1, conflict=mismatch.kind, reasoning=mismatch.reason
    )


def _reviewed(verdict: Verdict | CallError, case: Case, mismatch: conflicts.Mismatch | None) -> Verdict | CallError:
    if isinstance(verdict, CallError):
        return verdict
    text, sentences = clean(case.fact.text), _sentences(case)
    if mismatch and mismatch.kind == "drug" and case.fact.source_only and conflicts.same_but_for_drug(text, sentences):
        return _overruled(mismatch)
    # The probabilities follow the checks, so that a threshold fitted to them gives the labels of a real run.
    if mismatch:
        label = "unverified" if verdict.label == "supported" else verdict.label
        verdict = _amended(
            verdict, mismatch.reason, label=label, probability=None if verdict.probability is None else 0.0
        )
    if verdict.label == "contradicted" or verdict.contradiction:
        titles = [excerpt.title for excerpt in case.evidence.excerpts if excerpt.title]
        if not conflicts.is_about_subject(text, [*sentences, *titles]):
            if verdict.label != "contradicted":
                return verdict.model_copy(update={"contradiction": 0.0})
            return _amended(verdict, "The evidence is about another subject.", label="unverified", contradiction=0.0)
    if verdict.label == "contradicted":
        kind = mismatch.kind if mismatch else "negation" if conflicts.flips_negation(text, sentences) else None
        return verdict.model_copy(update={"conflict": kind})
    return verdict


def _amended(verdict: Verdict, reason: str, **changes: Any) -> Verdict:
    return verdict.model_copy(update={"reasoning": f"{verdict.reasoning or ''} [{reason}]".strip(), **changes})
