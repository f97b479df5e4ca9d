"""`--module` on projects as people lay them out, and on code that fails."""

import sys
from pathlib import Path

import onnx
import pytest
import torch
from torch import nn
from torch.nn import functional

from tests.datasets.exports import put
from tests.export.test_own_module import SPEC
from tests.gpu_sim.parser_rules import refusals
from tests.helpers import assert_refused
from yolo_edge import ModelError
from yolo_edge.checkpoints.spec_file import spec_text
from yolo_edge.export import export_module

PARTS = "from torch import nn\ndef head():\n    return nn.Conv2d(3, 7, 16, 16)\n"
NETWORK = """
from torch import nn
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = head()
    def forward(self, x):
        return self.head(x)
def make():
    return Net()
"""


@pytest.fixture
def export(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    put(Path("spec.yaml"), spec_text(SPEC))
    torch.save({"head.weight": torch.rand(7, 3, 16, 16), "head.bias": torch.rand(7)}, "w.pt")

    def run(reference, files):
        for name, text in files.items():
            put(Path(name), text)
        return cli("export", "w.pt", "--module", reference, "--spec", "spec.yaml")

    return run


@pytest.mark.parametrize(
    ("file", "imports", "others"),
    [
        ("nets/yolo.py", "from nets.parts import head", {"nets/parts.py": PARTS}),
        ("nets/yolo.py", "from parts import head", {"nets/parts.py": PARTS}),
        ("a/b/yolo.py", "from ..parts import head", {"a/parts.py": PARTS}),
        ("model/model.py", "from model.parts import head", {"model/parts.py": PARTS}),
        ("nets/yolo.py", "from tools import head", {"tools.py": PARTS, "nets/tools.py": ""}),
        (
            "nets/yolo.py",
            "from .parts import head",
            {"nets/parts.py": PARTS, "nets/__init__.py": "from .yolo import Net"},
        ),
        (
            "src/nets/yolo.py",
            "from nets.parts import head",
            {"src/nets/parts.py": PARTS, "src/nets/__init__.py": ""},
        ),
        ("yolo.py", f"import argparse\nargparse.ArgumentParser().parse_args()\n{PARTS}", {}),
    ],
)
def test_a_class_is_found_in_its_project(export, file, imports, others):
    run = export(f"{file}:Net", {file: imports + NETWORK, **others})
    assert run.status == 0, run.err


def test_a_function_and_a_dotted_name(export):
    assert export("nets.yolo:make", {"nets/yolo.py": PARTS + NETWORK}).status == 0


@pytest.mark.parametrize(
    ("old", "new", "phrases"),
    [
        ("return nn.Conv2d(3, 7, 16, 16)", "return 1 / 0", ["parts.py, line 3", "ZeroDivision"]),
        ("def head():", "def head(:", ["parts.py, line 2", "SyntaxError"]),
        ("def head():", "import absent\ndef head():", ["parts.py, line 2", "'absent'"]),
        ("def __init__(self)", "def __init__(self, classes)", ["'classes'", "`arguments`"]),
        ("self.head(x)", "self.head(x).cuda(99)", ["yolo.py, line 8", "other sizes too"]),
        ("self.head(x)", "self.head(x).view(7, 4, 4)", ["line 8", "runs at 64x64. Check `size`"]),
        ("self.head(x)", "self.head(x).cummax(1)[0]", ["yolo.py, line 8", "cummax"]),
    ],
)
def test_a_failure_gives_its_file_and_line(export, old, new, phrases):
    files = {"yolo.py": f"from parts import head{NETWORK}", "parts.py": PARTS}
    run = export("yolo.py:Net", {name: text.replace(old, new) for name, text in files.items()})
    assert_refused(run, *phrases)
    assert ("`size`" in run.err) == ("`size`" in phrases[1])


class Around(nn.Module):
    def __init__(self, operation):
        super().__init__()
        self.first, self.operation = nn.Conv2d(3, 4, 5, (3, 2)), operation  # gives 10x14
        self.last = nn.LazyLinear(4 * 7)
        self(torch.zeros(1, 3, 32, 32))

    def forward(self, image):
        return self.last(self.operation(self.first(image)).reshape(image.size(0), -1))


@pytest.mark.parametrize(
    "operation",
    [
        *(nn.AdaptiveAvgPool2d(size) for size in (1, 2, 3, (None, 5), 17)),
        *(nn.AdaptiveMaxPool2d(size) for size in (1, (4, 7))),
        nn.Unfold(3, padding=1, stride=2),
        lambda x: functional.pad(x, (1, 1, 1, 1)).unfold(2, 3, 2).unfold(-1, 3, 1).sum(-2),
    ],
    ids=lambda operation: str(operation)[:42].partition(" at")[0],
)
def test_operations_that_need_a_fixed_shape_export(tmp_path, operation):
    """The export's own check compares them with torch's."""
    torch.manual_seed(0)
    path = export_module(Around(operation), {**SPEC, "side": 2}, tmp_path / "m.onnx")
    assert refusals(onnx.load(path), (8, 5)) == []


@pytest.mark.filterwarnings("ignore")
def test_a_failed_trace_prints_no_graph(tmp_path, capfd):
    # A user's own export leaves torch's log on.
    torch.onnx.export(nn.ReLU(), (torch.ones(1),), tmp_path / "own.onnx", dynamo=False)
    with pytest.raises(ModelError, match="renorm"):
        export_module(
            Around(lambda x: x.renorm(2, 1, 1.0)), {**SPEC, "side": 2}, tmp_path / "m.onnx"
        )
    assert capfd.readouterr() == ("", "")
