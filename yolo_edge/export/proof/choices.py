"""The values that are tried for each key of a spec, the more usual ones first."""

from __future__ import annotations

from dataclasses import replace
from itertools import product
from typing import Any, Dict, Iterable, Mapping

from yolo_edge.checkpoints.dialects import known_dialects
from yolo_edge.checkpoints.encoding import CLASSES, SIZE_RULES, Encoding
from yolo_edge.spec import RESIZE_RULES

Change = Dict[str, Any]

LETTERBOXES = dict.fromkeys([None, *(dialect.encoding.letterbox for dialect in known_dialects())])
NORMALISATION = ("divide_by", "mean", "std")
NO_MEAN, NO_STD = (0, 0, 0), (1, 1, 1)
DARKNET_CROP = 255, (0.5,) * 3, (0.5,) * 3
DECODINGS: dict[str, list[Change]] = {
    "xy": [{"centres": "cell"}, {"centres": "image"}],
    "wh": [{"sizes": rule} for rule in SIZE_RULES],
    "p": [{}],
    CLASSES: [{"softmax": False}, {"softmax": True}],
}


class Choices:
    """Keys in `fixed` keep their values."""

    def __init__(self, fixed: Mapping[str, Any]) -> None:
        self.fixed = fixed

    def colours(self, base: Encoding) -> list[Encoding]:
        known = [tuple(getattr(d.encoding, key) for key in NORMALISATION) for d in known_dialects()]
        rules = dict.fromkeys([(255, NO_MEAN, NO_STD), *known, DARKNET_CROP, (1, NO_MEAN, NO_STD)])
        changes = [
            {"color": color, **dict(zip(NORMALISATION, rule))}
            for color, rule in product(("rgb", "bgr"), rules)
        ]
        # Code that reads BGR either turns the means round with the channels, or forgets to.
        changes += [
            {"color": "bgr", "divide_by": divisor, "mean": mean[::-1], "std": std[::-1]}
            for divisor, mean, std in rules
        ]
        return self._applied(base, changes)

    def letterboxes(self, base: Encoding) -> list[Encoding]:
        return self._applied(base, ({"letterbox": grey} for grey in LETTERBOXES))

    def resize_rules(self, base: Encoding) -> list[Encoding]:
        return self._applied(base, ({"resize": rule} for rule in (base.resize, *RESIZE_RULES)))

    def decodings(self, base: Encoding, part: str) -> list[Encoding]:
        """The ways to turn one part of the output into canonical values."""
        changes = [
            {**other, "sigmoid": base.with_sigmoid(part, squashed)}
            for other, squashed in product(DECODINGS[part], (False, True))
            if not (squashed and (other.get("softmax") or "exp" in other.get("sizes", "")))
        ]
        return self._applied(base, changes)

    def _applied(self, base: Encoding, changes: Iterable[Change]) -> list[Encoding]:
        return list(dict.fromkeys(replace(base, **{**change, **self.fixed}) for change in changes))
