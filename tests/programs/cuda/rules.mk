# The player of tapes, which needs no CUDA; and the tests and the benchmark that need an NVIDIA GPU.

cuda := tests/programs/cuda
tape := target/programs/tape
programs: $(tape)/play

# One file is the driver, CUPTI and the program's `main`.
$(tape)/play: $(cuda)/player.c
	mkdir -p $(@D)
	$(CC) -std=gnu11 -Wall -Wextra -Wno-unused-parameter $(CFLAGS) -shared -fPIC \
	    -Wl,-soname,libcuda.so.1 -o $(@D)/libcuda.so.1 $< -ldl
	ln -sf libcuda.so.1 $(@D)/libcupti.so.13
	$(CC) -o $@ $(@D)/libcuda.so.1

NVCC ?= nvcc
GPU_PYTHON ?= python3
gpu := target/programs/gpu
# With PRODUCT, a folder that has zescore, libzescore.so and otf2-print, nothing is fetched and no
# Rust is needed.
gpu_product := $(if $(PRODUCT),,all gpu-setup)
gpu_python = PATH="$(abspath $(or $(PRODUCT),$(release))):$(CURDIR)/.deps/bin:$$PATH" \
    $(GPU_PYTHON) -B

.PHONY: test-cuda bench-cuda gpu-setup

gpu-setup:
	@scripts/setup otf2-print

test-cuda: $(gpu_product) $(gpu)/work $(gpu)/work-per-thread $(gpu)/resources
	$(gpu_python) -m unittest discover -v -s tests/gpu $(ONLY:%=-k %)

bench-cuda: $(gpu_product) $(gpu)/work $(gpu)/floor.so
	$(gpu_python) tests/gpu/overhead.py $(BENCH)

$(gpu)/work-per-thread: streams := --default-stream per-thread
$(gpu)/work $(gpu)/work-per-thread: $(cuda)/work.cu
	mkdir -p $(@D)
	$(NVCC) -O2 -arch=native $(streams) -o $@ $<

$(gpu)/resources: $(cuda)/resources.cu
	mkdir -p $(@D)
	$(NVCC) -O2 -g -arch=native -o $@ $< -ldl

$(gpu)/%.so: $(cuda)/%.c
	mkdir -p $(@D)
	$(NVCC) -O2 -shared -Xcompiler -fPIC -cudart none -o $@ $< -lcupti
