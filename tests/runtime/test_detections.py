import json

import numpy as np
import pytest

from yolo_edge import Detections, InputError

FOUND = Detections(
    np.arange(28, dtype=np.float32).reshape(7, 4),
    np.linspace(1, 0.25, 7, dtype=np.float32),
    np.arange(7, dtype=np.int32) % 2,
    ("cat", "dog"),
)


def test_rows_are_plain_python():
    rows = json.loads(json.dumps(FOUND.to_dicts()))
    assert rows[1] == {"box": [4, 5, 6, 7], "score": 0.875, "class_id": 1, "name": "dog"}
    assert [one.name for one in FOUND][:3] == ["cat", "dog", "cat"]


def test_masks_slices_and_indices():
    assert FOUND[FOUND.class_ids == 1].scores.tolist() == [0.875, 0.625, 0.375]
    assert FOUND[-1].boxes.tolist() == FOUND[6:].boxes.tolist() == [[24, 25, 26, 27]]
    assert FOUND[[]].boxes.shape == (0, 4)
    assert not np.shares_memory(FOUND[:].boxes, FOUND.boxes)


def test_a_mask_by_class_name():
    assert FOUND[FOUND.class_names == "dog"].scores.tolist() == [0.875, 0.625, 0.375]
    assert len(FOUND[:0][FOUND[:0].class_names == "dog"]) == 0


@pytest.mark.parametrize("index", [FOUND.names == "dog", True, np.True_, np.array(False), None])
def test_a_bare_bool_is_no_index(index):
    with pytest.raises(InputError, match="class_names"):
        FOUND[index]


def test_repr():
    assert repr(FOUND[1]) == "Detections(dog 0.88 at [4, 5, 6, 7])"
    assert repr(FOUND).endswith("and 2 more)")


def test_supervisions_form():
    pytest.importorskip("supervision", reason="only the dev extra has it")
    converted = FOUND.to_supervision()
    assert converted[converted.class_id == 1]["class_name"].tolist() == ["dog"] * 3
    assert converted.xyxy.tolist() == FOUND.boxes.tolist()
    assert len(FOUND[:0].to_supervision()) == 0
