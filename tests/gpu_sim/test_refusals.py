"""The double refuses each form that TensorRT 8 refused on a GPU, or that 10.2's source does."""

from pathlib import Path

import pytest

from tests.helpers import assert_refused
from yolo_edge.runtime.tensorrt.library import import_tensorrt
from yolo_edge.targets.tensorrt import lowering as for_tensorrt

pytestmark = pytest.mark.usefixtures("workspace")


def without_kernel_shape(monkeypatch, trt):
    def write(layer):
        write_as_convolution(layer)
        del layer.node.attribute[:]

    write_as_convolution = for_tensorrt.write_as_convolution
    monkeypatch.setattr(for_tensorrt, "write_as_convolution", write)


def obeying_constraints(monkeypatch, trt):
    def set_flag(config, flag):
        obey = trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS
        config._flags.add(obey if flag.name.startswith("PREFER") else flag)

    monkeypatch.setattr(trt.IBuilderConfig, "set_flag", set_flag)


def keeping_the_gemm(monkeypatch, trt):
    for name in ("write_as_convolution", "write_all_as_convolutions"):
        monkeypatch.setattr(for_tensorrt, name, lambda _: None)


MISALIGNED = "The input tensor shape misaligns with the input kernel shape"


@pytest.mark.parametrize(
    ("form", "precision", "version", "message"),
    [
        (without_kernel_shape, "int8", "8.5.2.2", MISALIGNED),
        (without_kernel_shape, "int8", "8.6.1", MISALIGNED),
        (without_kernel_shape, "int8", "10.3.0", MISALIGNED),
        (obeying_constraints, "int8", "8.5.2.2", "filterQDQFormats"),
        (obeying_constraints, "int8", "8.6.1", None),
        (keeping_the_gemm, "int8", "8.5.2.2", "Could not find any implementation"),
        (keeping_the_gemm, "fp16", "8.5.2.2", "after 200 s"),
        (keeping_the_gemm, "fp16", "8.6.1", None),
    ],
)
def test_a_form_that_was_tried(cli, use_tensorrt, monkeypatch, form, precision, version, message):
    use_tensorrt(version)
    form(monkeypatch, import_tensorrt())
    run = cli("build", f"--{precision}", "--whole")
    if message is None:
        assert run.status == 0
    else:
        assert_refused(run, message)
        assert not list(Path("engines").glob("*.engine*"))
