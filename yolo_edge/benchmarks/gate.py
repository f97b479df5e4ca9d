"""The gate: whether each model is as good as its reference, and whether that was measured."""

from __future__ import annotations

import math
from typing import Iterator, Sequence

from yolo_edge.benchmarks.results import Gate, ModelResult, Verdict
from yolo_edge.errors import InputError
from yolo_edge.metrics.agreement import FEWEST_TO_JUDGE, Agreement, compare_by_class
from yolo_edge.runtime.detector import DEFAULT_CONF

LEAST_CLASS_AGREEMENT = 0.5  # one blind class of twenty would not show in the total
MOST_MISSED = 0.01  # of the deadlines
LEAST_REFERENCE_MAP = 1.0  # points; less is within the noise of most datasets

NO_OTHER_MODEL = (
    "--max-map-drop has no model to judge other than the reference. Run `yolo-edge build`, or "
    "name an engine."
)


def require_references(results: Sequence[ModelResult]) -> None:
    """What can be refused before the long run."""
    for result in results:
        if result.reference is None and not any(other.reference is result for other in results):
            raise InputError(
                f"--max-map-drop cannot judge {result.path}: it has no reference. Name its export "
                "too, or give --reference a model or a saved --json result."
            )
    if all(r.reference is None or _is_copy(r, r.reference) for r in results):
        raise InputError(NO_OTHER_MODEL)


def judge(gate: Gate, results: Sequence[ModelResult]) -> Verdict:
    pairs = [(result, result.reference) for result in results if result.reference]
    for _, reference in pairs:
        if weakness := _too_weak_to_judge_by(gate, reference):
            return Verdict(False, f"NOT JUDGED: {weakness}", refusal=weakness)
    references = [reference for _, reference in pairs]
    judged = [r for r, _ in pairs if not any(map(r.is_same_model_as, references))]
    faults = []
    for result, _ in pairs:
        found = [*_accuracy_faults(gate, result), *_speed_faults(result) * (result in judged)]
        faults += [f"{result.path} {fault}." for fault in found]
    if faults:
        return Verdict(False, f"FAILED: {' '.join(faults)}")
    if all(result.is_same_model_as(reference) for result, reference in pairs):
        return Verdict(False, f"NOT JUDGED: {NO_OTHER_MODEL}", refusal=NO_OTHER_MODEL)
    limits = [f"an mAP drop of {gate.max_map_drop:g}"]
    if gate.min_agreement:
        limits.append(f"{gate.min_agreement:.0%} agreement with its reference")
    if any(result.latency and result.latency.missed is not None for result in judged):
        limits.append(f"{MOST_MISSED:.0%} of deadlines missed")
    return Verdict(True, f"PASSED: every model is within the limits ({'; '.join(limits)}).")


def falls_short(agreement: Agreement, least: float) -> bool:
    """By more than a standard error, so that chance does not fail a sound model on few images."""
    count = agreement.compared
    allowance = math.sqrt(count * least * (1 - least))
    return agreement.matched < least * count - allowance


def _is_copy(result: ModelResult, other: ModelResult) -> bool:
    return result.sha256 == other.sha256 and result.is_same_model_as(other)


def _too_weak_to_judge_by(gate: Gate, reference: ModelResult) -> str | None:
    assert reference.evaluation is not None and reference.accuracy is not None
    points, count = reference.accuracy.all_point, sum(map(len, reference.evaluation.detections))
    too_little = f"The reference, {reference.path}, finds too little on this data to judge by"
    if points <= max(gate.max_map_drop, LEAST_REFERENCE_MAP):
        return (
            f"{too_little}: with an mAP of {points:.2f}, a drop of {gate.max_map_drop:g} points "
            "could not show. Check the model and the labels, or lower --max-map-drop."
        )
    if gate.min_agreement and count < FEWEST_TO_JUDGE:
        return (
            f"{too_little}: it has {count} detections at conf {DEFAULT_CONF}, and "
            f"{FEWEST_TO_JUDGE} are needed. Use more images, or check the model's scores."
        )
    return None


def _accuracy_faults(gate: Gate, result: ModelResult) -> Iterator[str]:
    assert result.change and result.agreement and result.evaluation
    assert result.reference and result.reference.evaluation
    if not -result.change.points <= gate.max_map_drop:
        yield f"lost more than {gate.max_map_drop:g} points of mAP"
    if falls_short(result.agreement, gate.min_agreement):
        yield _mismatch(result.agreement, "detections", gate.min_agreement)
        return
    least = min(gate.min_agreement, LEAST_CLASS_AGREEMENT)
    sides = result.evaluation.detections, result.reference.evaluation.detections
    for class_id, agreement in compare_by_class(*sides).items():
        if agreement.compared >= FEWEST_TO_JUDGE and falls_short(agreement, least):
            yield _mismatch(agreement, f"{result.evaluation.names[class_id]} detections", least)


def _mismatch(agreement: Agreement, kind: str, least: float) -> str:
    return (
        f"matched {agreement.matched} of its reference's {agreement.wanted} {kind} at conf "
        f"{DEFAULT_CONF}, with {agreement.extra} extra; {least:.0%} must agree"
    )


def _speed_faults(result: ModelResult) -> list[str]:
    assert result.latency is not None
    missed, frames = result.latency.missed or 0, len(result.latency.times)
    fault = f"missed {missed} of {frames} deadlines; {MOST_MISSED:.0%} may be missed"
    return [fault] if missed > MOST_MISSED * frames else []
