PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check
BUILD := build/dev
WHEEL_PYTHON := $(shell command -v $(PYTHON))
WHEEL_TOOLS := build/wheel-tools-$(shell $(WHEEL_PYTHON) -c 'import sys; print(sys.implementation.cache_tag)')
WHEEL_TEST := build/wheel-test
# A wheel is tested beside a copy of these, where Python cannot find the package's source.
TESTED_FILES := $(wildcard *.md) pyproject.toml benchmarks cmake csrc docs examples idl tests
WHEEL_TESTS = -k 'not links_lead and not source_without' $(TESTS)
MODEL ?= HuggingFaceTB/SmolLM2-135M-Instruct
CXX_FILES := $(filter-out csrc/generated/%,$(wildcard csrc/*/*.cpp csrc/*/*.h tests/*/*.cpp tests/*/*.h benchmarks/*/*.cpp))
JOBS := $(shell getconf _NPROCESSORS_ONLN)
export PATH := $(CURDIR)/$(BIN):$(PATH)

# Two pips must not write to one environment at once.
.NOTPARALLEL:
.PHONY: build wheel demo test test-slow test-heavy test-wheel lint format generate bump

.venv/builders: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) --quiet 'pip>=25.1'
	$(INSTALL) --group build
	touch $@

# An editable install, so Python also works from this folder. The build folder is kept.
# Only --verbose lets the compiler's progress through.
.venv/built: .venv/builders CMakeLists.txt $(wildcard cmake/*.* csrc/*/*)
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) $(INSTALL) --verbose \
		--no-build-isolation --config-settings build-dir=$(BUILD) --editable '.[server]'
	touch $@

.venv/tools: .venv/builders
	$(INSTALL) --group test --group lint
	touch $@

build: .venv/built .venv/tools

# One folder serves every Python, because the engine's objects do not depend on it.
$(WHEEL_TOOLS)/ready: pyproject.toml
	$(WHEEL_PYTHON) -m venv $(WHEEL_TOOLS)
	$(WHEEL_TOOLS)/bin/python -m pip install --quiet 'pip>=25.1'
	$(WHEEL_TOOLS)/bin/python -m pip install --quiet --group build auditwheel patchelf
	touch $@

wheel: export PATH := $(CURDIR)/$(WHEEL_TOOLS)/bin:$(PATH)
wheel: $(WHEEL_TOOLS)/ready
	rm -rf build/unrepaired build/repaired
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) $(WHEEL_TOOLS)/bin/python -m pip wheel --quiet --no-deps \
		--no-build-isolation --config-settings build-dir=build/wheel \
		--config-settings cmake.define.LLAMARUNNER_PORTABLE=ON --wheel-dir build/unrepaired .
	$(WHEEL_TOOLS)/bin/auditwheel repair --wheel-dir build/repaired build/unrepaired/*.whl
	mkdir -p dist && cp -v build/repaired/*.whl dist

demo: .venv/built
	$(BIN)/llamarunner run -m $(MODEL) -p "Why is the sky blue?" -n 128

# Tests start hundreds of processes, which may be told not to keep their bytecode.
test: build
	$(BIN)/python -m compileall -q llamarunner llm_llamarunner
	$(BIN)/cmake --build $(BUILD) --target test_programs
	$(BIN)/python -m pytest -n 2 --dist loadfile

test-slow: build
	$(BIN)/python -m pytest -n 2 --dist loadfile -m slow

test-heavy: build
	$(BIN)/python -m pytest -m heavy

test-wheel: wheel
	rm -rf $(WHEEL_TEST)
	$(WHEEL_PYTHON) -m venv $(WHEEL_TEST)/env
	$(WHEEL_TOOLS)/bin/python -m pip --python $(WHEEL_TEST)/env install --quiet --no-compile \
		--group test "$$(ls build/repaired/*.whl)[server]"
	cp -r $(TESTED_FILES) $(WHEEL_TEST)
	cd $(WHEEL_TEST) && env/bin/python -m pytest $(WHEEL_TESTS)

lint: build
	$(BIN)/python -m idl.generator --check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin
	$(BIN)/mypy cmake/bump.py
	$(BIN)/lint-imports --no-cache
	$(BIN)/python -m tests.project.cpp_layers
	$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	printf '%s\n' $(filter-out %_windows.cpp,$(filter csrc/%.cpp,$(CXX_FILES))) | xargs -n 1 -P $(JOBS) $(BIN)/clang-tidy --quiet -p $(BUILD)

format: .venv/tools
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CXX_FILES)

generate: .venv/tools
	$(BIN)/python -m idl.generator

bump: .venv/builders
	$(BIN)/python cmake/bump.py $(or $(VERSION),$(error give VERSION, a release of llama-cpp-python))

include platforms.mk
