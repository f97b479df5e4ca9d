# Each target does its own set-up, under .venv*/ and .tools/.
PYTHON ?= python$(shell cat .python-version)
PYTHON38 ?= python3.8

PIP = -m pip install --quiet --constraint constraints.txt
TOOLKIT = .tools/cuda/nvidia
TENSORRT_BINDINGS = .tools/tensorrt/11.4
OLDER_BINDINGS = .tools/tensorrt/8.6 .tools/tensorrt/10.3 .tools/tensorrt/10.16

.PHONY: demo test gpu-sim test-robot test-slow lint ptx demo-export

demo: .venv/has-export
	.venv/bin/yolo-edge demo

test: .venv/has-dev .venv/has-pycuda $(TENSORRT_BINDINGS)
	bash scripts/side_by_side.sh .venv/bin/python \
		".venv/bin/python -m pytest" ".venv/bin/python -m pytest --gpu-sim"

# The GPU path over a stand-in driver.
gpu-sim: .venv/has-dev .venv/has-pycuda $(TENSORRT_BINDINGS)
	.venv/bin/python -m pytest --gpu-sim

# All but export and models, on JetPack 5's Python and without torch.
test-robot: .venv38/has-cpu .venv38/has-pycuda .venv/has-export $(OLDER_BINDINGS)
	WORKSTATION_PYTHON=$(CURDIR)/.venv/bin/python .venv38/bin/python -m pytest --robot
	.venv38/bin/python -m pytest --robot --gpu-sim

test-slow: .venv/has-dev .venv/has-pycuda
	.venv/bin/python -m pytest -m slow
	.venv/bin/python -m pytest -m slow --gpu-sim tests/gpu_sim

lint: .venv/has-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

ptx: .venv/has-export $(TOOLKIT)
	.venv/bin/python scripts/build_ptx.py $(TOOLKIT)/cuda_nvrtc/lib/libnvrtc.so.11.2

demo-export: .venv/has-export
	.venv/bin/python -m scripts.export_demo

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv
	.venv/bin/python $(PIP) --upgrade pip

.venv38/pyvenv.cfg:
	$(PYTHON38) -m venv .venv38
	.venv38/bin/python $(PIP) --upgrade pip

.venv/has-export: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	.venv/bin/python $(PIP) --editable ".[export,cpu]"
	touch $@

# mmeval, the outside evaluator, and the example's tracker would each bring a second OpenCV.
.venv/has-dev: .venv/has-export
	.venv/bin/python $(PIP) --editable ".[dev]"
	.venv/bin/python $(PIP) --no-deps mmeval==0.2.1 trackers==2.6.1
	touch $@

.venv38/has-cpu: pyproject.toml | .venv38/pyvenv.cfg
	.venv38/bin/python $(PIP) --editable ".[cpu,test]" "numpy==1.24.*"
	touch $@

%/has-pycuda: | %/pyvenv.cfg $(TOOLKIT)
	bash tests/gpu_sim/install_pycuda.sh $(CURDIR)/$*/bin/python $(CURDIR)/$(TOOLKIT)/cu13
	touch $@

# NVRTC for the PTX, ptxas for Xavier and for later GPUs, and the headers that pycuda needs.
$(TOOLKIT): | .venv/pyvenv.cfg
	.venv/bin/python $(PIP) --no-deps --target .tools/cuda \
		nvidia-cuda-nvrtc-cu11==11.7.99 nvidia-cuda-nvcc-cu11==11.8.89 \
		nvidia-cuda-nvcc==13.0.88 nvidia-cuda-crt==13.0.88 nvidia-cuda-runtime==13.0.96 \
		nvidia-cuda-profiler-api==13.0.85

# These three have no wheels for the newest Python.
.tools/tensorrt/8.6: | .venv38/pyvenv.cfg
	.venv38/bin/python $(PIP) --no-deps --target $@ tensorrt-bindings==8.6.1

.tools/tensorrt/10.3: | .venv38/pyvenv.cfg
	.venv38/bin/python $(PIP) --no-deps --target $@ tensorrt-cu12-bindings==10.3.0

.tools/tensorrt/10.16: | .venv38/pyvenv.cfg
	.venv38/bin/python $(PIP) --no-deps --target $@ "tensorrt-cu13-bindings==10.16.*"

.tools/tensorrt/%: | .venv/pyvenv.cfg
	.venv/bin/python $(PIP) --no-deps --target $@ "tensorrt-cu13-bindings==$*.*"
