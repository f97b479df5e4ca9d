"""The gate: whether each model is within the limits, and whether that was measured."""

from __future__ import annotations

import math
from typing import Iterator, List, Sequence, Tuple

from yolo_edge.benchmarks.results import Gate, GateResult, ModelResult, Verdict, all_but_references
from yolo_edge.errors import InputError
from yolo_edge.metrics.agreement import FEWEST_TO_JUDGE, Agreement, compare_by_class

LEAST_CLASS_AGREEMENT = 0.5  # one blind class of twenty would not show in the total
MOST_MISSED = 0.01  # of the deadlines
LEAST_REFERENCE_MAP = 1.0  # points; less is within the noise of most datasets

NO_OTHER_MODEL = (
    "{} has no model to judge other than the reference. Run `yolo-edge build`, or name an engine."
)

Judged = Iterator[Tuple[GateResult, List[str]]]  # each gate, with how the model fails it


def require_judgeable(gate: Gate, results: Sequence[ModelResult]) -> None:
    """What can be refused before the long run."""
    if not all_but_references(results):
        raise InputError(NO_OTHER_MODEL.format(gate.option))
    if gate.max_map_drop is None:
        return
    for result in all_but_references(results):
        if result.reference is None:
            raise InputError(
                f"--max-map-drop cannot judge {result.path}: it has no reference. Name its export "
                "too, or give --reference a model or a saved --json result."
            )
    if all(r.reference is None or _is_copy(r, r.reference) for r in results):
        raise InputError(NO_OTHER_MODEL.format(gate.option))


def judge(gate: Gate, results: Sequence[ModelResult]) -> Verdict:
    compared = [r for r in results if r.reference and gate.max_map_drop is not None]
    references = [result.reference for result in compared if result.reference]
    for result in compared:
        if weakness := _too_weak_to_judge_by(gate, result):
            return Verdict(False, f"NOT JUDGED: {weakness}", refusal=weakness)
    outcomes: list[tuple[GateResult, list[str]]] = []
    for result in results:
        if result in compared:
            outcomes += _against_the_reference(gate, result)
            if not any(map(result.is_same_model_as, references)):
                outcomes += _deadlines(result)
        if result in all_but_references(results):
            outcomes += _on_its_own(gate, result)
    gates = tuple(outcome for outcome, _ in outcomes)
    if faults := [f"{outcome.model} {fault}." for outcome, found in outcomes for fault in found]:
        return Verdict(False, f"FAILED: {' '.join(faults)}", gates=gates)
    if compared and all(map(ModelResult.is_same_model_as, compared, references)):
        refusal = NO_OTHER_MODEL.format(gate.option)
        return Verdict(False, f"NOT JUDGED: {refusal}", refusal)
    return Verdict(True, "PASSED: every model is within the limits.", gates=gates)


def falls_short(agreement: Agreement, least: float) -> bool:
    """By more than a standard error, so that chance does not fail a sound model on few images."""
    count = agreement.compared
    allowance = math.sqrt(count * least * (1 - least))
    return agreement.matched < least * count - allowance


def _is_copy(result: ModelResult, other: ModelResult) -> bool:
    return result.sha256 == other.sha256 and result.is_same_model_as(other)


def _too_weak_to_judge_by(gate: Gate, result: ModelResult) -> str | None:
    reference = result.reference
    assert reference and reference.accuracy and result.agreement and gate.max_map_drop is not None
    points, count = reference.accuracy.all_point, result.agreement.wanted
    too_little = f"The reference, {reference.path}, finds too little on this data to judge by"
    if points <= max(gate.max_map_drop, LEAST_REFERENCE_MAP):
        return (
            f"{too_little}: with an mAP of {points:.2f}, a drop of {gate.max_map_drop:g} points "
            "could not show. Check the model and the labels, or lower --max-map-drop."
        )
    if gate.min_agreement and count < FEWEST_TO_JUDGE:
        return (
            f"{too_little}: it has {count} detections at conf {result.agreement_conf:g}, and "
            f"{FEWEST_TO_JUDGE} are needed. Use more images, or check the model's scores."
        )
    return None


def _outcome(
    result: ModelResult, gate: str, limit: float, value: float, faults: list[str]
) -> tuple[GateResult, list[str]]:
    return GateResult(result.path, gate, limit, value, not faults), faults


def _against_the_reference(gate: Gate, result: ModelResult) -> Judged:
    assert result.change and result.agreement and gate.max_map_drop is not None
    drop, fault = 0 - result.change.points, f"lost more than {gate.max_map_drop:g} points of mAP"
    faults = [] if drop <= gate.max_map_drop else [fault]
    yield _outcome(result, "max_map_drop", gate.max_map_drop, drop, faults)
    if least := gate.min_agreement:
        share = result.agreement.matched / result.agreement.compared
        yield _outcome(result, "min_agreement", least, share, [*_mismatches(result, least)])


def _mismatches(result: ModelResult, least: float) -> Iterator[str]:
    assert result.agreement and result.compared and result.evaluation

    def fault(agreement: Agreement, kind: str) -> str:
        return (
            f"matched {agreement.matched} of its reference's {agreement.wanted} {kind} at conf "
            f"{result.agreement_conf:g}, with {agreement.extra} extra; {least:.0%} must agree"
        )

    if falls_short(result.agreement, least):
        yield fault(result.agreement, "detections")
        return
    least = min(least, LEAST_CLASS_AGREEMENT)
    for class_id, agreement in compare_by_class(*result.compared).items():
        if agreement.compared >= FEWEST_TO_JUDGE and falls_short(agreement, least):
            yield fault(agreement, f"{result.evaluation.names[class_id]} detections")


def _deadlines(result: ModelResult) -> Judged:
    assert result.latency is not None
    missed, frames = result.latency.missed, len(result.latency.times)
    if missed is not None:
        fault = f"missed {missed} of {frames} deadlines; {MOST_MISSED:.0%} may be missed"
        faults = [fault] if missed > MOST_MISSED * frames else []
        yield _outcome(result, "max_missed", MOST_MISSED, missed / frames, faults)


def _on_its_own(gate: Gate, result: ModelResult) -> Judged:
    if (limit := gate.min_map) is not None:
        assert result.map is not None
        faults = [] if result.map >= limit else [f"has an mAP of {result.map:.2f}, under {limit:g}"]
        yield _outcome(result, "min_map", limit, result.map, faults)
    if (limit := gate.min_recall) is not None:
        assert result.operating_point is not None
        conf, _, recall, _ = result.operating_point
        fault = f"has a recall of {recall:.3f} at conf {conf:g}, under {limit:g}"
        yield _outcome(result, "min_recall", limit, recall, [] if recall >= limit else [fault])
    if (limit := gate.max_p99) is not None:
        assert result.latency is not None
        p99 = result.latency.p99
        faults = [] if p99 <= limit else [f"has a p99 of {p99:.2f} ms, over {limit:g}"]
        yield _outcome(result, "max_p99", limit, p99, faults)
