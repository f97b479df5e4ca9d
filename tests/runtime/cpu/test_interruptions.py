"""The interruption tests again, on an INT8 engine, whose bands run on other Python threads."""

import pytest

from benchmarks.gpu_check.cases import DEMO_EXPORT
from tests.helpers import build_as
from tests.runtime.test_interruptions import *  # noqa: F403


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    path = tmp_path_factory.mktemp("int8") / "m.onnx"
    build_as(DEMO_EXPORT, path, "int8")
    return path
