PYTHON ?= python3
BIN := .venv/bin
BUILD := build/dev
MODEL ?= HuggingFaceTB/SmolLM2-135M-Instruct
CXX_FILES := $(filter-out csrc/generated/%,$(wildcard csrc/*/*.cpp csrc/*/*.h tests/*/*.cpp))
JOBS := $(shell getconf _NPROCESSORS_ONLN)
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: build demo test test-heavy lint format generate

.venv/tools: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	$(BIN)/python -m pip install --quiet --group build --group test --group lint
	touch $@

# An editable install, so Python also works from this folder. The build folder is kept.
.venv/built: .venv/tools CMakeLists.txt $(wildcard cmake/* csrc/*/*)
	@echo "Building. The first time takes about 10 minutes on 2 cores."
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) $(BIN)/python -m pip install --quiet \
		--no-build-isolation --config-settings build-dir=$(BUILD) --editable '.[server]'
	touch $@

build: .venv/built

demo: build
	$(BIN)/llamarunner run -m $(MODEL) -p "Why is the sky blue?" -n 128

test: build
	$(BIN)/python -m pytest

test-heavy: build
	$(BIN)/python -m pytest -m heavy

lint: build
	$(BIN)/python -m idl.generator --check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	printf '%s\n' $(filter csrc/%.cpp,$(CXX_FILES)) | xargs -n 1 -P $(JOBS) $(BIN)/clang-tidy --quiet -p $(BUILD)

format: .venv/tools
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CXX_FILES)

generate: .venv/tools
	$(BIN)/python -m idl.generator
