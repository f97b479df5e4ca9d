import struct
from contextlib import suppress

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from yolo_edge import InputError, ModelError
from yolo_edge.checkpoints.darknet_cfg import read_cfg
from yolo_edge.checkpoints.readers import Hints, read_checkpoint
from yolo_edge.checkpoints.resolve import resolve
from yolo_edge.models.architecture import Architecture, Connected, Convolution, MaxPool
from yolo_edge.models.network import Network

CFG = """[net]
width=2
height=2
channels=3
[convolutional]
batch_normalize=1
filters=1
activation=linear
[maxpool]
stride=2
[connected]
output=6
activation=linear
[detection]
classes=1
coords=4
side=1
"""
LAYERS = (Convolution(1, 1, 1, 0, True, "linear"), MaxPool(), Connected(6, False, "linear"))
ARCHITECTURE = Architecture(2, 2, LAYERS, side=1, boxes=1, classes=1, root_sizes=False)
# Bias, scale, mean, variance and weights of the convolution; then the connected layer's.
PAYLOAD = np.array([0, 1, 0, 1e-6, 1, 0, 0, *[0] * 6, *[1] * 6], "<f4").tobytes()


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    folder = tmp_path_factory.mktemp("darknet")

    def write_file(name, content):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return write_file


@pytest.mark.parametrize(
    ("header", "divisor"),
    [
        (struct.pack("<4i", 0, 1, 0, 7), 1e-3 + 1e-6),
        (struct.pack("<3iq", 0, 2, 0, 7), 1e-3 + 1e-6),
        (struct.pack("<3fi", 0.001, 0.9, 0.0005, 7), 1e-3 + 1e-6),
        (struct.pack("<3iq", 0, 2, 5, 7), (1e-6 + 1e-5) ** 0.5),
    ],
)
def test_each_header_with_its_batch_norm(write, header, divisor):
    checkpoint = read_checkpoint(write("w", header + PAYLOAD), Hints(write("c", CFG)))
    model, found = resolve(checkpoint, {}, None)
    grid = model(torch.ones(1, 3, 2, 2))
    assert grid.flatten().tolist() == pytest.approx([1 / divisor] * 6, rel=1e-5)
    assert (found.spec.names, found.spec.resize) == (("class_0",), "darknet")


@given(st.binary(max_size=200))
def test_weights_of_any_other_length_are_refused(write, tail):
    content = struct.pack("<4i", 0, 1, 0, 0) + tail + b"\0" * (len(tail) == len(PAYLOAD))
    with pytest.raises(ModelError, match=f"needs {len(PAYLOAD)}"):
        read_checkpoint(write("w", content), Hints(write("c", CFG)))


@pytest.mark.parametrize(
    "text",
    [
        CFG,
        "\ufeff" + CFG.replace("\n", " \r\n\r\n"),
        CFG.replace("=", " = ").replace("[max", "# a\n; b\n[max"),
        CFG.replace("convolutional", "conv").replace("maxpool", "max").replace("[net", "[network"),
        CFG.replace("filters=1", "filters=1 # one\nfilters=9"),
    ],
)
def test_cfgs_as_people_save_them(write, text):
    assert read_cfg(write("c", text)) == ARCHITECTURE


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[detection]", "[region]", "YOLOv2"),
        ("[detection]", "[softmax]", "not a YOLOv1 cfg"),
        ("[maxpool]", "[route]", r"\[route\] at line 9"),
        ("filters=1", "filters=1\ndontload=1", "dontload"),
        ("filters=1", "filters=1\ngroups=2", "groups"),
        ("filters=1", "Filters=1", "capitals"),
        ("filters=1", "filters=1e3", "filters"),
        ("=linear", "=ramp", "ramp"),
        ("width=2", "width=99999", "width"),
        ("channels=3", "channels=1", "channels"),
    ],
)
def test_what_cannot_be_followed_is_refused(write, old, new, message):
    with pytest.raises(ModelError, match=message):
        read_cfg(write("c", CFG.replace(old, new)))


@given(
    st.integers(0, CFG.count("\n") - 1),
    st.text(max_size=12)
    | st.sampled_from(["[local]", "[crop]", "[conn]", "[dropout]", ""])
    | st.builds(
        "{}={}".format,
        st.sampled_from(["size", "stride", "pad", "padding", "filters", "output", "side", "num"]),
        st.integers(-2, 40) | st.integers(0, 10**10),
    ),
)
def test_an_edited_cfg_gives_a_network_that_runs_or_a_message(write, index, line):
    lines = CFG.splitlines()
    lines[index] += "\n" + line
    with suppress(InputError):
        net = read_cfg(write("c", "\n".join(lines)))
        grid = Network.without_weights(net)(torch.empty(2, 3, 2, 2, device="meta"))
        assert grid.shape == (2, net.side**2 * (5 * net.boxes + net.classes))
