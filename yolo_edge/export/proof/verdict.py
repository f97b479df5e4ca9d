"""Proving the spec that a checkpoint or its user gave, or finding one where there is none."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Mapping, NamedTuple, Sequence

from yolo_edge.checkpoints.checkpoint import Checkpoint
from yolo_edge.checkpoints.encoding import Encoding
from yolo_edge.checkpoints.resolve import resolve
from yolo_edge.checkpoints.spec_file import (
    ARGUMENTS,
    NAMES,
    describe_difference,
    encoding_keys,
    spec_text,
)
from yolo_edge.checkpoints.trial_run import OTHER_SIDES, USUAL_SIDES, sizes_that_run
from yolo_edge.checkpoints.user_module import missing_keys
from yolo_edge.datasets.sample import Sample, classes_of
from yolo_edge.errors import ModelError
from yolo_edge.export.proof.class_order import find_class_order
from yolo_edge.export.proof.examples import Examples
from yolo_edge.export.proof.measures import outcomes
from yolo_edge.export.proof.search import Search
from yolo_edge.export.results import Proof
from yolo_edge.metrics.average_precision import MeanAp, change_between, summarise
from yolo_edge.metrics.scoring import check_classes, common_names
from yolo_edge.progress import say
from yolo_edge.spec import VOC_NAMES
from yolo_edge.text import listed

BEATEN_BY = 5.0  # points of mAP
ABOVE_CHANCE = 5.0


class Settled(NamedTuple):
    settings: Mapping[str, Any]
    names: tuple[str, ...]
    proof: Proof
    found_spec: str | None  # as a file's text, if the search chose any of it


class Candidate(NamedTuple):
    encoding: Encoding
    names: tuple[str, ...]
    accuracy: MeanAp
    undecided: tuple[str, ...] = ()


def prove(
    checkpoint: Checkpoint,
    settings: Mapping[str, Any],
    names: tuple[str, ...] | None,
    samples: Sequence[Sample],
) -> Settled:
    given, known = encoding_keys(settings), classes_of(samples)
    is_complete = not missing_keys(settings, checkpoint.stated_keys)
    names = names or checkpoint.names
    stated = replace(checkpoint.encoding, **given)
    if is_complete:  # this also refuses a spec that does not fit the output, before any search
        assumed = resolve(checkpoint, settings, names)[1].spec.names
        names = names or (assumed if {*common_names(assumed)} & {*common_names(known)} else None)
    if names:
        check_classes(samples, names)
    examples = Examples(checkpoint.network, samples, names or known)
    say(f"Trying specs on {len(examples)} images.")
    finder = _Finder(examples, [names] if names else _usual_orders(samples, known))
    sizes = [stated.size] if is_complete or "size" in given else _sizes_to_try(checkpoint)
    own = best = finder.search(stated, {}, sizes)
    if is_complete:
        own = finder.scored(stated, names)
    elif best and (names or given.keys() - {"size"}):
        own = finder.search(stated, given, sizes, names)
    best = max(filter(None, (own, best)), key=lambda x: x.accuracy.all_point, default=None)
    if best is None or not finder.detects(best):
        raise _nothing_detects(best, len(examples))
    if own is None or _beats(best, own, BEATEN_BY) or not finder.detects(own):
        raise _beaten(own, best, settings, len(examples))
    scores = own.accuracy.all_point, best.accuracy.all_point
    if is_complete and _beats(best, own, 0):
        say(
            f"This spec scores higher, by less than the {BEATEN_BY:g} points that would stop the "
            f"export: {', '.join(_text_of(best, settings).splitlines())}"
        )
    proof = Proof(len(examples), *scores, own.undecided)
    if is_complete and names:
        return Settled(settings, names, proof, None)
    chosen = settings if is_complete else {**settings, **vars(own.encoding)}
    return Settled(chosen, names or own.names, proof, _text_of(own, settings))


class _Finder:
    def __init__(self, examples: Examples, usual_orders: Sequence[Sequence[str]]) -> None:
        self._examples, self._usual_orders = examples, usual_orders

    def search(
        self,
        stated: Encoding,
        fixed: Mapping[str, Any],
        sizes: Sequence[tuple[int, int]],
        names: tuple[str, ...] | None = None,
    ) -> Candidate | None:
        search, best = Search(self._examples, fixed, self._usual_orders), None
        base = replace(stated, **{"clamp": False, **fixed})
        for size in sizes:  # a network may run at a size at which it finds nothing
            if found := search.at_one_size(replace(base, size=size)):
                best = self.scored(found)
                if self.detects(best):
                    best = self.scored(search.refined(found, sizes), names)
                    close = tuple(describe_difference(*pair) for pair in search.close_calls)
                    return best._replace(undecided=close + best.undecided)
        return best

    def scored(self, encoding: Encoding, names: tuple[str, ...] | None = None) -> Candidate:
        """With the names given, or else with those that fit."""
        examples, undecided = self._examples, []
        found = find_class_order(examples, encoding, self._usual_orders, len(examples))
        if names is None and found.unsure:
            undecided.append(f"which output is which for {listed(found.unsure)}")
        names = found.names if names is None else names[: len(found.names)]
        accuracy = summarise(outcomes(examples, encoding, names, len(examples)))
        return Candidate(encoding, names, accuracy, tuple(undecided))

    def detects(self, found: Candidate) -> bool:
        """Boxes in the middle of every image score too, so it must beat itself on other images."""
        count = len(self._examples)
        chance = summarise(outcomes(self._examples, found.encoding, found.names, count, count // 2))
        return _beats(found, found._replace(accuracy=chance), ABOVE_CHANCE)


def _beats(first: Candidate, second: Candidate, points: float) -> bool:
    change = change_between(first.accuracy, second.accuracy)
    return change.points > points and change.low > 0


def _usual_orders(samples: Sequence[Sample], known: tuple[str, ...]) -> list[Sequence[str]]:
    by_appearance = tuple({name.casefold(): name for x in samples for name in x.names}.values())
    is_voc = set(common_names(known)) <= set(VOC_NAMES)
    return [*[VOC_NAMES] * is_voc, known, sorted(known), by_appearance]


def _sizes_to_try(checkpoint: Checkpoint) -> list[tuple[int, int]]:
    if "size" in checkpoint.stated_keys:
        return [checkpoint.encoding.size]
    sizes = list(sizes_that_run(checkpoint.network, USUAL_SIDES))
    # With none that runs, the search fails on the usual one, and says why.
    return (
        sizes or list(sizes_that_run(checkpoint.network, OTHER_SIDES)) or [checkpoint.encoding.size]
    )


def _text_of(found: Candidate, settings: Mapping[str, Any]) -> str:
    arguments = {ARGUMENTS: settings[ARGUMENTS]} if ARGUMENTS in settings else {}
    return spec_text({**arguments, **vars(found.encoding), NAMES: found.names})


def _nothing_detects(best: Candidate | None, images: int) -> ModelError:
    outcome = "its output is not S*S*(5B+C) values for any grid"
    if best is not None:
        outcome = f"the best scores {best.accuracy.all_point:.1f} mAP, which chance could give"
    return ModelError(
        f"With no spec does this network detect the objects in {images} images: {outcome}. "
        "Nothing was written. Check that these are trained weights, and that the dataset has "
        "their classes."
    )


def _beaten(
    own: Candidate | None, best: Candidate, settings: Mapping[str, Any], images: int
) -> ModelError:
    outcome = f"scores {own.accuracy.all_point:.1f} mAP" if own else "does not fit the output"
    return ModelError(
        f"The spec {outcome} on {images} images, but the one below scores "
        f"{best.accuracy.all_point:.1f}. Nothing was written. Save it, and give it with --spec "
        "(and no --names):",
        *_text_of(best, settings).splitlines(),
    )
