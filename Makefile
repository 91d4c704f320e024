# `make test` and `make demo` set everything up. README.md names the prerequisites.
BUILD ?= build
BUILD_TYPE ?= Release
WORKERS ?= 3

PYTHON := .tools/venv/bin/python
PYTEST := SAFENODEPOOL_BIN_DIR=$(abspath $(BUILD))/bin $(PYTHON) -m pytest -n $(WORKERS)
JOBS := $(shell getconf _NPROCESSORS_ONLN)

.PHONY: build tools configure unit test test-all demo lint format clean
.NOTPARALLEL:

build: configure
	ninja -C $(BUILD) -j $(JOBS)

tools:
	scripts/tools.sh

configure:
	scripts/tools.sh debian
	cmake -S . -B $(BUILD) -G Ninja -DCMAKE_BUILD_TYPE=$(BUILD_TYPE) --log-level=WARNING

unit: configure
	ninja -C $(BUILD) -j $(JOBS) unit_tests
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure

test: tools build unit
	$(PYTEST) -m "not slow"

test-all: tools build unit
	$(PYTEST)

demo: tools build
	PYTHONPATH=tests $(PYTHON) -m lab.demo

clean:
	rm -rf build build-* dist
