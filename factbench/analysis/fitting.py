"""Fits each local judge's weights and thresholds to labelled facts."""

from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

from factbench.analysis.accuracy import Audited, Mask
from factbench.records import Verdict
from factbench.scoring import Calibration, Weights, log_odds, vote

PRECISION_OF_CONTRADICTED = 0.9
LEAST_OF_A_CLASS = 10
FOLDS = 5
THRESHOLDS = np.arange(0.1, 0.91, 0.05).round(2)
SMOOTHING = 0.04


def fit(facts: Audited) -> dict[str, Calibration]:
    judges = [judge for judge, own in facts.verdicts.items() if any(verdict.signals for verdict in own)]
    fits = {judge: _fit_judge(facts, judge) for judge in judges}
    if {"nli", "cot"} <= set(fits):
        fits["cot"] = fits["cot"].model_copy(update={"support": _veto_threshold(_relabelled(facts, fits))})
    return fits


def cross_validate(facts: Audited) -> Audited:
    """The facts as they are judged by fits that never saw their group."""
    votes, verdicts = facts.votes.copy(), {judge: own.copy() for judge, own in facts.verdicts.items()}
    for _, rows in GroupKFold(max(min(FOLDS, len(set(facts.groups))), 2)).split(facts.truth, groups=facts.groups):
        held_out = np.isin(np.arange(len(votes)), rows)
        judged = _relabelled(facts.where(held_out), fit(facts.where(~held_out)))
        votes[held_out] = judged.votes
        for judge, own in verdicts.items():
            own[held_out] = judged.verdicts[judge]
    return replace(facts, votes=votes, verdicts=verdicts)


def _fit_judge(facts: Audited, judge: str) -> Calibration:
    own = facts.verdicts[judge]
    # A probability of 0 or none was set by a safeguard, which no weight will change.
    may_support = np.array([bool(verdict.signals and verdict.probability) for verdict in own])
    may_accuse = np.array([bool(verdict.signals and verdict.contradiction) for verdict in own]) & (
        facts.truth != "not_supported"
    )
    refuted = facts.truth == "contradicted"
    support = _weights(own[may_support], "support", facts.true[may_support])
    contradict = _weights(own[may_accuse], "contradiction", refuted[may_accuse])
    calibration = Calibration(support_weights=support or (1, 0, 0), contradict_weights=contradict or (1, 0, 0))
    if not contradict:
        return calibration
    scores = np.array([calibration.probabilities(verdict.signals)[1] for verdict in own[may_accuse]])
    order = np.argsort(-scores)
    # One imagined mistake keeps a handful of lucky accusations from passing as precise.
    precision = np.cumsum(refuted[may_accuse][order]) / np.arange(2, len(order) + 2)
    precise = scores[order][precision >= PRECISION_OF_CONTRADICTED]
    return calibration.model_copy(
        update={"contradict": float(np.floor(precise.min() * 1e4) / 1e4) if len(precise) else None}
    )


def _weights(verdicts: np.ndarray, belief: str, target: Mask) -> Weights | None:
    """A logistic regression in which both classes weigh the same, so that 0.5 favours neither."""
    if min(target.sum(), (~target).sum()) < LEAST_OF_A_CLASS:
        return None
    features = [(log_odds(getattr(verdict.signals, belief)), verdict.signals.overlap) for verdict in verdicts]
    model = LogisticRegression(C=10, class_weight="balanced").fit(features, target)
    of_belief, of_overlap, constant = (round(float(weight), 3) for weight in (*model.coef_[0], *model.intercept_))
    return of_belief, of_overlap, constant


def _veto_threshold(facts: Audited) -> float:
    """NLI must stand alone too, so it keeps its own threshold, and the LLM gets the one that is best for the vote."""

    def accuracy(threshold: float) -> float:
        # A soft step keeps a single row from deciding.
        passed = (
            (facts.labels["nli"] == "supported") * (1 + np.tanh((facts.support["cot"] - threshold) / SMOOTHING / 2)) / 2
        )
        return float(passed[facts.true].mean() - passed[~facts.true].mean())

    return float(max(THRESHOLDS, key=accuracy))


def _relabelled(facts: Audited, fits: dict[str, Calibration]) -> Audited:
    def again(verdict: Verdict, calibration: Calibration | None) -> Verdict:
        if not (calibration and verdict.signals):
            return verdict
        support, against = calibration.probabilities(verdict.signals)
        support, against = support * bool(verdict.probability), against if verdict.contradiction else None
        return verdict.model_copy(update={"label": calibration.label(support, against), "probability": support})

    verdicts = {
        judge: np.fromiter((again(v, fits.get(judge)) for v in own), object) for judge, own in facts.verdicts.items()
    }
    votes = np.array([vote(row) for row in zip(*verdicts.values(), strict=True)], object)
    return replace(facts, votes=votes, verdicts=verdicts)
