# Builds and tests for other systems, on Linux. CONTRIBUTING.md says what each target needs.

.PHONY: wheel-windows check-windows test-windows test-posix test-arm

CROSS_PYTHON ?= 3.12
PYTHON_TAG := $(subst .,,$(CROSS_PYTHON))
CONDA_CREATE := micromamba create --yes --quiet --override-channels --channel conda-forge --prefix
# The Python that runs a build for another system has the same version as the one that it is for.
BUILDER := $(CURDIR)/build/builder-$(CROSS_PYTHON)
# uv can choose packages for another system.
CROSS_INSTALL := $(BUILDER)/bin/uv pip install --quiet --python $(BUILDER)/bin/python \
	--only-binary :all: --compile-bytecode
CROSS_WHEEL := CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) $(BUILDER)/bin/python -m pip wheel --verbose \
	--no-deps --no-build-isolation

$(BUILDER)/ready: pyproject.toml
	test -x $(@D)/bin/python || $(CONDA_CREATE) $(@D) python=$(CROSS_PYTHON) 'pip>=25.1'
	$(@D)/bin/python -m pip install --quiet --group build huggingface_hub uv
	touch $@

# Windows

WINDOWS := $(CURDIR)/build/windows
MINGW := $(WINDOWS)/mingw
WINDOWS_PYTHON := $(WINDOWS)/python-$(CROSS_PYTHON)
WINDOWS_FLAGS := --toolchain $(CURDIR)/cmake/toolchains/windows.cmake -DLLAMARUNNER_PORTABLE=ON \
	-DLLAMARUNNER_TARGET_PYTHON=$(WINDOWS_PYTHON)
# What programs under Wine see as D:.
DRIVE := $(WINDOWS)/drive-$(CROSS_PYTHON)
WINE_PYTHON := tests/platforms/wine.sh $(WINDOWS)/wine $(DRIVE) 'D:\python\python.exe'
TESTED_MODELS := HuggingFaceTB/SmolLM2-135M-Instruct cross-encoder/ms-marco-MiniLM-L6-v2 \
	sentence-transformers/all-MiniLM-L6-v2

$(MINGW)/ready:
	$(CONDA_CREATE) $(@D) gxx_impl_win-64=15
	# The runtime's licence is in its package, and is not installed.
	cp "$$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' $(@D)/conda-meta/mingw-w64-*-crt-*.json)"/info/licenses/COPYING \
		$(@D)/share/licenses/mingw-w64
	touch $@

$(WINDOWS_PYTHON)/ready:
	$(CONDA_CREATE) $(@D) --platform win-64 python=$(CROSS_PYTHON)
	touch $@

wheel-windows check-windows: export PATH := $(MINGW)/bin:$(BUILDER)/bin:$(PATH)
wheel-windows check-windows: export SETUPTOOLS_EXT_SUFFIX := .cp$(PYTHON_TAG)-win_amd64.pyd
wheel-windows check-windows: $(MINGW)/ready $(WINDOWS_PYTHON)/ready $(BUILDER)/ready

wheel-windows:
	_PYTHON_HOST_PLATFORM=win_amd64 CMAKE_ARGS="$(WINDOWS_FLAGS)" $(CROSS_WHEEL) \
		--config-settings build-dir=$(WINDOWS)/wheel --wheel-dir dist .

# Compiles our own files and the one that holds our barrier, unoptimized, and links nothing.
check-windows:
	$(BUILDER)/bin/cmake --log-level=warning -G Ninja -B $(WINDOWS)/check $(WINDOWS_FLAGS) -DCMAKE_BUILD_TYPE=None \
		-DPython_EXECUTABLE=$(BUILDER)/bin/python -Dpybind11_DIR=$$(python -m pybind11 --cmakedir)
	cd $(WINDOWS)/check && ninja --quiet $$(ninja -t targets all | \
		grep -oE '^(CMakeFiles/(core|_native)\.dir/.*|.*ggml-cpu-x64\.dir/.*/ggml-cpu\.c)\.obj')

# Debian 12's Wine lacks functions that our libraries need.
$(WINDOWS)/wine/ready:
	rm -rf $(@D)
	debootstrap --variant=minbase --include=iproute2,wine,wine64 trixie $(@D)
	touch $@

# Wine gets no network, so everything is fetched here.
$(DRIVE)/ready: $(WINDOWS_PYTHON)/ready $(BUILDER)/ready
	rm -rf $(DRIVE)/python
	mkdir -p $(DRIVE) && cp -r $(WINDOWS_PYTHON) $(DRIVE)/python && rm -r $(DRIVE)/python/lib
	$(CROSS_INSTALL) --python-platform windows --target $(DRIVE)/python/Lib/site-packages \
		--requirements pyproject.toml --extra server --group test pip
	for model in $(TESTED_MODELS); do \
		HF_HUB_DISABLE_SYMLINKS=1 HF_HUB_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_UPDATE_CHECK=1 \
		$(BUILDER)/bin/hf download --quiet --cache-dir $(DRIVE)/hub/hub $$model \
			--include '*.json' --include '*.txt' --include model.safetensors || exit; \
	done
	touch $@

test-windows: wheel-windows $(WINDOWS)/wine/ready $(DRIVE)/ready
	rm -rf $(DRIVE)/work && mkdir $(DRIVE)/work
	cp -r $(TESTED_FILES) dist/*-cp$(PYTHON_TAG)-win_amd64.whl $(DRIVE)/work
	engine=$$(sed -n 's/^llama.cpp_SOURCE_DIR:STATIC=//p' $(WINDOWS)/wheel/CMakeCache.txt) && \
		copy=$(DRIVE)/cache/engine/$$(basename $$engine)/models && mkdir -p $$copy && cp -r $$engine/models/templates $$copy
	cp tests/platforms/wine_site.py $(DRIVE)/python/Lib/site-packages/sitecustomize.py
	$(WINE_PYTHON) -m pip uninstall --quiet --yes llamarunner
	$(WINE_PYTHON) -m pip install --quiet --no-index --find-links . --no-warn-script-location 'llamarunner[server]'
	$(WINE_PYTHON) -m pytest -p tests.platforms.trio_on_wine -n 2 --dist loadfile -rfEs $(WHEEL_TESTS)

# What macOS would run: Clang and its C++ library, and none of Linux's own calls.

POSIX := $(CURDIR)/build/posix
CLANG ?= clang-19

test-posix: export LLAMARUNNER_PLAIN_POSIX := 1
test-posix:
	test -x $(POSIX)/env/bin/python || $(PYTHON) -m venv $(POSIX)/env
	$(POSIX)/env/bin/python -m pip install --quiet 'pip>=25.1'
	$(POSIX)/env/bin/python -m pip install --quiet --group build --group test
	PATH=$(POSIX)/env/bin:$$PATH CC=$(CLANG) CXX=$(subst clang,clang++,$(CLANG)) CXXFLAGS=-stdlib=libc++ \
		CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) CMAKE_ARGS=-DLLAMARUNNER_PLAIN_POSIX=ON \
		$(POSIX)/env/bin/python -m pip install --verbose --no-build-isolation \
		--config-settings build-dir=$(POSIX)/build '.[server]'
	rm -rf $(POSIX)/work && mkdir $(POSIX)/work && cp -r $(TESTED_FILES) $(POSIX)/work
	cd $(POSIX)/work && ../env/bin/python -m pytest -n 2 --dist loadfile $(WHEEL_TESTS)

# Linux on Arm, under qemu-user. It runs only tests that start no process.

ARM := $(CURDIR)/build/arm-$(CROSS_PYTHON)
ARM_PYTHON := qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu $(ARM)/python/bin/python$(CROSS_PYTHON)
ARM_PACKAGES := $(ARM)/python/lib/python$(CROSS_PYTHON)/site-packages
ARM_INSTALL := $(CROSS_INSTALL) --python-platform aarch64-manylinux_2_34 --target $(ARM_PACKAGES)
ARM_TESTS := $(or $(TESTS),tests/contract/test_families.py tests/platforms/test_same_text.py)

$(ARM)/python/ready: $(BUILDER)/ready
	rm -rf $(@D)
	$(CONDA_CREATE) $(@D) --platform linux-aarch64 python=$(CROSS_PYTHON)
	$(ARM_INSTALL) --requirements pyproject.toml --extra server --group test
	touch $@

test-arm: export PATH := $(BUILDER)/bin:$(PATH)
test-arm: $(ARM)/python/ready
	_PYTHON_HOST_PLATFORM=linux_aarch64 SETUPTOOLS_EXT_SUFFIX=.cpython-$(PYTHON_TAG)-aarch64-linux-gnu.so \
		CMAKE_ARGS="--toolchain $(CURDIR)/cmake/toolchains/arm.cmake -DLLAMARUNNER_TARGET_PYTHON=$(ARM)/python" \
		$(CROSS_WHEEL) --config-settings build-dir=$(ARM)/build --wheel-dir $(ARM) .
	$(ARM_INSTALL) --reinstall --no-deps $(ARM)/*.whl
	rm -rf $(ARM)/work && mkdir $(ARM)/work && cp -r $(TESTED_FILES) $(ARM)/work
	cd $(ARM)/work && $(ARM_PYTHON) -m pytest --timeout 1800 -k 'not sandbox and not trio' $(ARM_TESTS)
