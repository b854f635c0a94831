name: Wheels

on:
  push:
    tags: ["v*"]
  pull_request:
    paths:
      - CMakeLists.txt
      - platforms.mk
      - cibuildwheel.toml
      - cmake/**
      - csrc/devices/**
      - csrc/os/**
      - llamarunner/_host/**
      - .github/workflows/wheels.yml
  workflow_dispatch:

permissions:
  contents: read

jobs:
  linux-and-macos:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install 'cibuildwheel~=4.4'
      - run: python -m cibuildwheel --config-file cibuildwheel.toml --output-dir dist
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.runner }}
          path: dist/*.whl
          if-no-files-found: error

  build-windows:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: for version in 3.10 3.11 3.12 3.13 3.14; do make wheel-windows CROSS_PYTHON="$version"; done
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-windows
          path: dist/*.whl
          if-no-files-found: error

  test-windows:
    needs: build-windows
    strategy:
      fail-fast: false
      matrix:
        python: ["3.10", "3.11", "3.12", "3.13", "3.14"]
    runs-on: windows-2025
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    env:
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v5
        with:
          name: wheels-windows
          path: dist
      # Or Python would import the source, and not the wheel.
      - run: rm -r llamarunner llm_llamarunner
      - run: python -m pip install --no-index --no-deps --find-links dist llamarunner
      - run: >-
          python -m pip install --find-links dist 'llamarunner[server]'
          jsonschema psutil pytest pytest-asyncio pytest-timeout trio xxhash
      - run: python -m pytest tests/contract tests/devices tests/platforms tests/sandbox

  release:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [linux-and-macos, test-windows]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: wheels-*
          merge-multiple: true
          path: dist
      - run: gh release view "$GITHUB_REF_NAME" || gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes ''
      - run: gh release upload "$GITHUB_REF_NAME" dist/*.whl --clobber
