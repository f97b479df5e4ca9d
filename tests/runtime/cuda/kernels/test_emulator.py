"""The emulator, against kernels and weight layouts that have run correctly on an H100.

Without this, the emulator and the product's layouts could be wrong in the same way.
"""

import ctypes
import runpy
import shutil
import sys
import types

import numpy as np
import pytest
import torch
from torch.nn import functional

from tests.gpu_sim.compile import build_runner
from tests.paths import shared
from tests.runtime.cuda.kernels.on_cpu import Address, run_launches
from yolo_edge.runtime.cuda.kernels.program import Launch

CUDA_FP16 = """
struct __half {
    unsigned short bits;
    void operator=(float value) { ptx_cvt_rn_f16_f32(bits, value); }
};
"""
SPACING = 32  # bits between the made-up addresses of two allocations


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trial")
    shutil.copy(shared("gpu/ends.cu"), folder)
    (folder / "cuda_fp16.h").write_text(CUDA_FP16)
    return build_runner(kernels=folder)


@pytest.fixture
def trial(runner, monkeypatch):
    """The trial's own launchers, with the emulator in place of the driver."""
    memories = [None]

    def alloc(size):
        memories.append(np.zeros(size, np.uint8))
        return ctypes.c_void_p(len(memories) - 1 << SPACING)

    def upload(array, address=None):
        address = address or alloc(array.nbytes)
        memories[address.value >> SPACING][:] = np.frombuffer(array.tobytes(), np.uint8)
        return address

    def download(address, shape, dtype):
        return memories[address.value >> SPACING].view(dtype).reshape(shape)

    def launcher(name, grid, threads, shared_bytes, stream, *values):
        arguments = [
            Address(memories[v.value >> SPACING], v.value % (1 << SPACING))
            if isinstance(v, ctypes.c_void_p)
            else v
            for v in values
        ]
        after = run_launches(runner, [Launch(name, grid, threads, arguments)])
        for memory in (memory for memory in memories if id(memory) in after):
            memory[:] = after[id(memory)]

    cu = types.SimpleNamespace(alloc=alloc, upload=upload, download=download, call=lambda *_: None)
    monkeypatch.setitem(sys.modules, "cu", cu)
    names = runpy.run_path(str(shared("gpu/ends.py")))["pooled"].__globals__
    names.update(kernel=str, launcher=launcher)
    return types.SimpleNamespace(**names)


@pytest.mark.parametrize(
    ("inputs", "outputs", "side", "stride", "int8"),
    [(3, 16, 3, 1, 0), (16, 32, 3, 1, 1), (16, 32, 3, 1, 0), (32, 64, 3, 1, 1), (3, 64, 7, 2, 1)],
)
def test_the_trials_stem(trial, inputs, outputs, side, stride, int8):
    random, small = np.random.default_rng(0), 16 // stride
    image, bias = random.normal(size=(inputs, 32, 32)), random.normal(size=outputs)
    weight = random.normal(size=(outputs, inputs, side, side)) / (side * inputs**0.5)
    sums = functional.conv2d(*map(torch.from_numpy, (image[None], weight, bias)), stride, side // 2)
    wanted = functional.max_pool2d(functional.leaky_relu(sums, 0.1), 2)[0].numpy()
    source = trial.Planes(32, max(inputs, 4), side // 2)
    source.write(image)
    scale = wanted.max() / 127 * int8
    target = trial.cu.alloc(wanted.size) if int8 else trial.Planes(small, outputs, 1)
    trial.pooled(None, source, weight, bias, stride, target, scale, rows=4)
    if int8:
        steps = trial.cu.download(target, (outputs // 32, small, small, 32), np.int8)
        found = steps.transpose(0, 3, 1, 2).reshape(wanted.shape) * scale
    else:
        found = target.read()
    np.testing.assert_allclose(found, wanted, rtol=0, atol=scale / 2 + 0.005)


def test_the_trials_dense_layer(trial):
    random = np.random.default_rng(0)
    steps = random.integers(-127, 128, (70, 12544), np.int8)
    vector, out = random.standard_normal(12544, np.float32), trial.cu.alloc(4 * 70)
    scales, bias = random.uniform(1, 2, (2, 70))
    trial.dense(None, 2, trial.cu.upload(vector), steps, scales, bias, out, np.abs(vector).max())
    wanted = steps.astype(float) @ vector * scales + bias
    found = trial.cu.download(out, 70, np.float32)
    np.testing.assert_allclose(found, wanted, rtol=0, atol=2e-4 * wanted.std())
