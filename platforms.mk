# Builds and tests for other systems, on Linux. docs/platforms.md says what each target needs.

.PHONY: wheel-windows check-windows test-windows

WINDOWS_PYTHON ?= 3.12
WINDOWS := $(CURDIR)/build/windows
MINGW := $(WINDOWS)/mingw
# CPython for Windows, whose headers and import library the build needs.
CPYTHON := $(WINDOWS)/python-$(WINDOWS_PYTHON)
PYTHON_TAG := $(subst .,,$(WINDOWS_PYTHON))
# The same version for Linux, which runs the build.
BUILDER := $(WINDOWS)/builder-$(WINDOWS_PYTHON)
# What programs under Wine see as D:.
DRIVE := $(WINDOWS)/drive-$(WINDOWS_PYTHON)
WINE_PYTHON := tests/platforms/wine.sh $(WINDOWS)/wine $(DRIVE) 'D:\python\python.exe'
TESTED_MODELS := HuggingFaceTB/SmolLM2-135M-Instruct sentence-transformers/all-MiniLM-L6-v2 \
	cross-encoder/ms-marco-MiniLM-L6-v2
CONDA_CREATE := micromamba create --yes --quiet --override-channels --channel conda-forge --prefix

$(MINGW)/ready:
	$(CONDA_CREATE) $(@D) gxx_impl_win-64=15
	touch $@

$(CPYTHON)/ready:
	$(CONDA_CREATE) $(@D) --platform win-64 python=$(WINDOWS_PYTHON)
	touch $@

$(BUILDER)/ready: pyproject.toml
	test -x $(@D)/bin/python || $(CONDA_CREATE) $(@D) python=$(WINDOWS_PYTHON) 'pip>=25.1'
	$(@D)/bin/python -m pip install --quiet --group build huggingface_hub uv
	touch $@

wheel-windows: export PATH := $(MINGW)/bin:$(BUILDER)/bin:$(PATH)
wheel-windows: $(MINGW)/ready $(CPYTHON)/ready $(BUILDER)/ready
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) _PYTHON_HOST_PLATFORM=win_amd64 \
	SETUPTOOLS_EXT_SUFFIX=.cp$(PYTHON_TAG)-win_amd64.pyd \
	CMAKE_ARGS="$(CMAKE_ARGS) --toolchain $(CURDIR)/cmake/toolchains/windows.cmake -DLLAMARUNNER_PORTABLE=ON \
		-DLLAMARUNNER_WINDOWS_PYTHON=$(CPYTHON)" \
	$(BUILDER)/bin/python -m pip wheel --verbose --no-deps --no-build-isolation \
		--config-settings build-dir=$(WINDOWS)/wheel --wheel-dir dist .

# Debian 12's Wine lacks functions that the tests' libraries need.
$(WINDOWS)/wine/ready:
	rm -rf $(@D)
	debootstrap --variant=minbase --include=iproute2,wine,wine64 trixie $(@D)
	touch $@

# Wine has no network, so all is fetched here. uv can choose packages for another system.
$(DRIVE)/ready: $(CPYTHON)/ready $(BUILDER)/ready
	rm -rf $(DRIVE)/python
	mkdir -p $(DRIVE) && cp -r $(CPYTHON) $(DRIVE)/python && rm -r $(DRIVE)/python/lib
	$(BUILDER)/bin/uv pip install --quiet --python $(BUILDER)/bin/python --python-platform windows \
		--only-binary :all: --target $(DRIVE)/python/Lib/site-packages \
		--compile-bytecode --requirements pyproject.toml --extra server --group test pip
	for model in $(TESTED_MODELS); do \
		HF_HUB_DISABLE_SYMLINKS=1 HF_HUB_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_UPDATE_CHECK=1 \
		$(BUILDER)/bin/hf download --quiet --cache-dir $(DRIVE)/hub/hub $$model \
			--include '*.json' --include '*.txt' --include model.safetensors || exit; \
	done
	touch $@

test-windows: wheel-windows $(WINDOWS)/wine/ready $(DRIVE)/ready
	rm -rf $(DRIVE)/work && mkdir $(DRIVE)/work
	cp -r $(TESTED_FILES) dist/*-cp$(PYTHON_TAG)-win_amd64.whl $(DRIVE)/work
	$(WINE_PYTHON) -m pip uninstall --quiet --yes llamarunner
	$(WINE_PYTHON) -m pip install --quiet --no-index --find-links . --no-warn-script-location 'llamarunner[server]'
	$(WINE_PYTHON) -m pytest -p tests.platforms.trio_on_wine -n 2 --dist loadfile -rs $(WHEEL_TESTS)
