"""What calibration learns, once, and every backend lowers in its own way."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Mapping

import numpy as np
from numpy.typing import NDArray

from yolo_edge.benchmarks.agreement import Agreement
from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import Floats
from yolo_edge.graph.storage import pack_arrays, unpack_arrays
from yolo_edge.quantize.sites import CPU, TENSORRT

METADATA_KEY = "yolo_edge.plan"


@dataclass
class Scheme:
    """One backend's part. It describes the graph after its channels are equalised."""

    divisors: dict[str, Floats] = field(default_factory=dict)  # by layer: one per output channel
    # The other tables are by tensor. A tensor with no range is not rounded.
    ranges: dict[str, Floats] = field(default_factory=dict)  # low and high, before the activation
    means: dict[str, Floats] = field(default_factory=dict)  # one per channel
    drifts: dict[str, Floats] = field(default_factory=dict)  # what rounding adds to the means
    errors: dict[str, Floats] = field(default_factory=dict)  # what rounding does to detections
    agreement: Agreement | None = None  # on the images held aside, with the activations rounded


@dataclass(frozen=True)
class Plan:
    image_count: int
    schemes: dict[str, Scheme]
    weights_sha256: str | None = None
    image_digests: tuple[str, ...] = ()

    def store(self, graph: Graph) -> None:
        arrays = {name: value for name, value in vars(self).items() if name != "schemes"}
        for backend, scheme in self.schemes.items():
            for table, entries in vars(scheme).items():
                if isinstance(entries, dict):
                    arrays.update({f"{backend}.{table}:{k}": v for k, v in entries.items()})
            arrays[f"{backend}.agreement"] = scheme.agreement
        graph.metadata[METADATA_KEY] = pack_arrays(arrays)

    @classmethod
    def stored_in(cls, graph: Graph) -> Plan | None:
        if METADATA_KEY not in graph.metadata:
            return None
        arrays = unpack_arrays(graph, METADATA_KEY)
        count = int(arrays["image_count"])
        if "weights_sha256" not in arrays:
            return cls(count, _from_shared_tables(arrays))
        schemes = {backend: _scheme(arrays, backend) for backend in (CPU, TENSORRT)}
        digests = tuple(arrays["image_digests"].tolist())
        return cls(count, schemes, str(arrays["weights_sha256"]), digests)


def _scheme(arrays: Mapping[str, NDArray[Any]], backend: str) -> Scheme:
    scheme = Scheme()
    for table, entries in vars(scheme).items():
        if isinstance(entries, dict):
            entries.update(_table(arrays, f"{backend}.{table}"))
    wanted, matched, extra, *shifts = arrays[f"{backend}.agreement"].tolist()
    scheme.agreement = Agreement(int(wanted), int(matched), int(extra), *shifts)
    return scheme


def _from_shared_tables(arrays: Mapping[str, NDArray[Any]]) -> dict[str, Scheme]:
    """The plan's first form, in which the backends shared their divisors and means."""
    divisors, means = _table(arrays, "divisors"), _table(arrays, "means")
    signed = {name: np.stack([-x, x]) for name, x in _table(arrays, "signed_limits").items()}
    unsigned = _table(arrays, "unsigned_ranges")
    return {CPU: Scheme(divisors, unsigned, means), TENSORRT: Scheme(divisors, signed, means)}


def _table(arrays: Mapping[str, NDArray[Any]], title: str) -> dict[str, Floats]:
    keys = (key for key in arrays if key.startswith(f"{title}:"))
    return {key.split(":", 1)[1]: arrays[key].astype(np.float32) for key in keys}
