# `make test` and `make demo` set everything up. README.md names the prerequisites.
BUILD ?= build
CMAKE_FLAGS ?= -DCMAKE_BUILD_TYPE=Release
CTEST_FLAGS ?=
WORKERS ?= 4
FUZZ_RUNS ?= 20000
PREFIX ?= $(HOME)/.local
BENCH ?=
VCPKG ?=
DIST ?= dist
REPOSITORY ?=
SIGNING_KEY ?=

VENV := .tools/venv/bin
LAB := SAFENODEPOOL_BIN_DIR=$(abspath $(BUILD))/bin PYTHONPATH=tests
PYTEST = $(LAB) $(VENV)/pytest -n $(WORKERS) --dist loadgroup
# The real nodes, kube-proxy and their traffic exist only in a new network namespace.
ISOLATED := $(LAB) unshare --net --map-root-user
JOBS := $(shell getconf _NPROCESSORS_ONLN)
NINJA = ninja -C $(BUILD) -j $(JOBS)
CPP_FILES = $(shell find cmake provider tests -name '*.h' -o -name '*.cpp')
CLANG := -DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19

.PHONY: build install dist tools configure unit test test-all test-long test-clouds test-cluster-api test-vendors \
	test-older test-newest test-real test-release acceptance lab-tools lab simulate sanitize fuzz sdks demo \
	demo-real bench reference lint format clean
.NOTPARALLEL:

build: configure
	$(NINJA)

install: build
	python3 scripts/install.py $(BUILD) "$(PREFIX)"

# On Linux, a release needs no library of the machine that it runs on.
SELF_CONTAINED = $(if $(VCPKG),,-DSTATIC_CURL=$(abspath .tools/static-curl/libcurl.a))
dist:
	$(if $(VCPKG),,scripts/tools.sh debian static_curl)
	$(MAKE) build BUILD=build-dist CMAKE_FLAGS='$(CMAKE_FLAGS) $(SELF_CONTAINED) -DREPOSITORY=$(REPOSITORY)'
	python3 scripts/dist.py build-dist $(DIST) --signing-key='$(SIGNING_KEY)' --repository='$(REPOSITORY)'

tools:
	scripts/tools.sh

configure:
	scripts/tools.sh debian
	cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(CMAKE_FLAGS) \
		$(if $(VCPKG),--toolchain $(VCPKG)/scripts/buildsystems/vcpkg.cmake)

unit: configure
	$(NINJA) unit_tests
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure $(CTEST_FLAGS)

test: tools build unit
	$(PYTEST) -m "not slow"

# The shorter suites run two at a time. The real nodes need both cores to themselves.
test-all: unit fuzz test-long
	echo test-newest test-cluster-api test-vendors test-release test-older | xargs -P 2 -n 1 $(MAKE) -o tools -o build
	$(MAKE) test-real

# The long tests mostly wait, so more of them run at once.
test-long: WORKERS = 6
test-long: tools build sdks
	scripts/tools.sh oldest_pulumi releases argo_rollouts
	tests/sdk/build.sh $(BUILD)
	$(PYTEST)

test-clouds: tools build
	$(PYTEST) -v tests/e2e/clouds/test_cloud_contract.py

# The webhooks of the real controllers listen on every address, so they get a namespace too.
test-cluster-api: tools build
	scripts/tools.sh cluster_api
	SAFENODEPOOL_BACKENDS=real_cluster_api $(ISOLATED) \
		sh -c 'ip link set lo up && $(VENV)/pytest -v tests/e2e/clouds/test_cloud_contract.py'

test-vendors: tools build
	scripts/tools.sh vendors_providers
	$(ISOLATED) sh -c 'ip link set lo up && $(VENV)/pytest -v tests/vendors'

test-newest: tools build
	scripts/tools.sh newest_kubernetes
	SAFENODEPOOL_KUBERNETES=1.37 $(PYTEST) -m "not slow"

test-older: tools build
	scripts/tools.sh older_kubernetes
	for version in 1.29 1.32; do \
		SAFENODEPOOL_KUBERNETES=$$version $(PYTEST) \
			tests/e2e/rollouts/test_replace.py tests/e2e/workloads/test_workloads*.py || exit; \
	done

# An address on loopback, in a namespace where that port and the name server's are free.
test-release: tools build
	scripts/tools.sh signing tfplugindocs
	$(MAKE) dist REPOSITORY=http://127.0.0.1:8080/acme/safenodepool DIST=build-dist/for-tests
	$(ISOLATED) sh -c 'ip link set lo up && $(VENV)/pytest -v tests/release'

# The only target that reaches a real cloud. It refuses until it is told to go ahead.
acceptance: tools build
	$(LAB) $(VENV)/python -m acceptance

test-real: tools build
	scripts/tools.sh real_nodes
	$(ISOLATED) $(VENV)/pytest -v -rP --timeout=2400 tests/real

simulate: configure
	$(NINJA) test_seeds
	SAFENODEPOOL_SEEDS=100000 $(BUILD)/tests/test_seeds

# The sanitizers are slow, so the simulation runs fewer seeds under them. The pulumi tests start a gRPC
# server, and ThreadSanitizer cannot see the locks in Debian's build of that.
sanitize:
	scripts/tools.sh clang
	SAFENODEPOOL_SEEDS=10 $(MAKE) unit BUILD=build-address CMAKE_FLAGS="$(CLANG) -DSANITIZE=address,undefined,fuzzer-no-link"
	TSAN_OPTIONS='suppressions="$(abspath tests/unit/thread_sanitizer.supp)" external_symbolizer_path=/usr/bin/addr2line' \
		SAFENODEPOOL_SEEDS=2 $(MAKE) unit BUILD=build-thread CMAKE_FLAGS="$(CLANG) -DSANITIZE=thread" CTEST_FLAGS="-E pulumi"

fuzz: sanitize
	ninja -C build-address fuzz_parsers
	tests/fuzz/run.sh build-address $(FUZZ_RUNS)

sdks:
	sdk-gen/generate.sh $(BUILD)/sdk
	$(if $(REPOSITORY),sdk-gen/generate.sh $(DIST)/sdk '$(REPOSITORY)')

lab-tools:
	scripts/tools.sh debian python conda pulumi egoscale

lab: lab-tools build
	$(LAB) $(VENV)/python -m lab.by_hand

demo: lab-tools build
	$(LAB) $(VENV)/python -m lab.demo

demo-real: tools build
	scripts/tools.sh real_nodes
	$(ISOLATED) $(VENV)/python -m lab.real.demo

bench: tools build
	$(NINJA) bench_scale
	scripts/tools.sh cluster_api karpenter
	$(ISOLATED) sh -c 'ip link set lo up && $(VENV)/python -m bench $(BENCH)'

reference:
	python3 scripts/reference.py >docs/reference.md

lint: build
	scripts/tools.sh python tidy actionlint
	clang-format --dry-run --Werror $(CPP_FILES)
	$(VENV)/python scripts/check_includes.py
	$(VENV)/ruff check registry scripts tests
	$(VENV)/ruff format --check registry scripts tests
	$(VENV)/mypy
	.tools/bin/actionlint .github/workflows/*.yml examples/github-actions/*.yml
	$(VENV)/python scripts/tidy.py $(BUILD)

format:
	clang-format -i $(CPP_FILES)
	$(VENV)/ruff format registry scripts tests

clean:
	rm -rf build build-* dist
