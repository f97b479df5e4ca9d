"""Finding the encoding that fits the labels best, and those that come too close to tell apart."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, Callable, Iterable, Mapping, Sequence

from yolo_edge.checkpoints.canonical import PARTS
from yolo_edge.checkpoints.encoding import CLASSES, Encoding
from yolo_edge.export.proof.arrangements import likely_arrangements
from yolo_edge.export.proof.choices import Choices
from yolo_edge.export.proof.class_order import find_class_order
from yolo_edge.export.proof.examples import Examples
from yolo_edge.export.proof.measures import (
    fit_at_objects,
    image_losses,
    loss,
    outcomes,
    skill,
    standard_errors,
)
from yolo_edge.metrics.average_precision import Doubles

FIRST_IMAGES = 24  # every input recipe is run on these, and only the best few on the rest
FINALISTS = 5
# In standard errors: the lead that settles a choice, and that which an unusual value needs.
CLEAR_LEAD, UNUSUAL_LEAD = 2.0, 1.5


class Search:
    """Keys in `fixed` keep their values."""

    def __init__(
        self, examples: Examples, fixed: Mapping[str, Any], usual_orders: Sequence[Sequence[str]]
    ) -> None:
        self._examples, self._choices, self._usual_orders = examples, Choices(fixed), usual_orders
        self._all = len(examples)
        self.close_calls: list[tuple[Encoding, Encoding]] = []  # the one chosen, and the other

    def at_one_size(self, base: Encoding) -> Encoding | None:
        """The colours and the reading. None if no grid has as many values as the output."""
        self.close_calls, recipes = [], self._choices.colours(base)
        self._examples.run(recipes, FIRST_IMAGES)
        first = [found for x in recipes if (found := self._reading(x, FIRST_IMAGES, keep=1))]
        if not first:
            return None
        # On so few images, a good recipe may miss the reading that another has found.
        leader = self._by_merit(first, FIRST_IMAGES)[0]
        first = [self._best_of([x, leader.with_input_of(x)], FIRST_IMAGES) for x in first]
        finalists = self._by_merit(first, FIRST_IMAGES)[:FINALISTS]
        self._examples.run(finalists, self._all)
        leader = self._by_merit(finalists, self._all)[0]
        leader = self._best_of([self._reading(leader, self._all) or leader, leader], self._all)
        return self._choose([leader.with_input_of(x) for x in finalists], self._merit, lead=0)

    def refined(self, best: Encoding, sizes: Sequence[tuple[int, int]]) -> Encoding:
        """With its size, letterbox and resize rule chosen too."""
        others = [replace(best, size=size, side=None) for size in sizes if size != best.size]
        resized = filter(None, (self._reading(other, self._all) for other in others))
        # The loss depends on the grid, and on how large objects are in the input.
        best = self._choose([best, *resized], self._skill, UNUSUAL_LEAD)
        best = self._choose([best, *self._choices.letterboxes(best)], self._skill, UNUSUAL_LEAD)
        # The rules differ by half a pixel, which only the loss is fine enough to show.
        rivals = self._choices.resize_rules(best)
        self._examples.run(rivals, self._all)
        best = self._by_loss(rivals, self._all)
        self._note_close_losses(best, rivals)
        best = self._decoded(best, self._all)
        for part in (*PARTS, CLASSES):
            self._note_close_losses(best, self._choices.decodings(best, part))
        return best

    def _reading(self, recipe: Encoding, count: int, keep: int = 3) -> Encoding | None:
        """The best way to read the output that this input recipe gives."""
        found = likely_arrangements(self._examples, recipe, self._choices.fixed, count, keep)
        return self._best_of([self._decoded(x, count) for x in found], count) if found else None

    def _best_of(self, readings: Sequence[Encoding], count: int) -> Encoding:
        """A coarser grid holds fewer objects and so has a lower loss. Skill chooses the grid."""
        sides = dict.fromkeys(reading.side for reading in readings)
        best = [self._by_loss([x for x in readings if x.side == side], count) for side in sides]
        return best[0] if len(best) == 1 else max(best, key=lambda x: self._skill(x, count).sum())

    def _decoded(self, encoding: Encoding, count: int) -> Encoding:
        # The boxes come first, as a confidence is judged by its box's overlap.
        for part in ("wh", "xy", "p", CLASSES, "wh"):
            encoding = self._by_loss(self._choices.decodings(encoding, part), count)
        return encoding

    def _choose(
        self,
        encodings: Sequence[Encoding],
        measure: Callable[[Encoding, int], Doubles],
        lead: float,
    ) -> Encoding:
        """The first stays unless another leads it by so many standard errors."""
        self._examples.run(encodings, self._all)
        skills = {x: measure(x, self._all) for x in encodings}
        ahead = [x for x in skills if standard_errors(skills[x] - skills[encodings[0]]) > lead]
        best = max(ahead, key=lambda x: float(skills[x].sum()), default=encodings[0])
        close = (x for x in skills if standard_errors(skills[best] - skills[x]) < CLEAR_LEAD)
        self.close_calls += [(best, other) for other in close if other != best]
        return best

    def _note_close_losses(self, best: Encoding, rivals: Iterable[Encoding]) -> None:
        own = image_losses(self._examples, best)
        for other in (rival for rival in rivals if rival != best):
            if standard_errors(image_losses(self._examples, other) - own) < CLEAR_LEAD:
                self.close_calls.append((best, other))

    def _by_loss(self, encodings: Iterable[Encoding], count: int) -> Encoding:
        return min(encodings, key=partial(loss, self._examples, count=count))

    def _by_merit(self, encodings: Iterable[Encoding], count: int) -> list[Encoding]:
        return sorted(encodings, key=lambda encoding: -self._merit(encoding, count).sum())

    def _merit(self, encoding: Encoding, count: int) -> Doubles:
        return self._skill(encoding, count) + fit_at_objects(self._examples, encoding, count)

    def _skill(self, encoding: Encoding, count: int) -> Doubles:
        names = find_class_order(self._examples, encoding, self._usual_orders, count).names
        return skill(outcomes(self._examples, encoding, names, count))
