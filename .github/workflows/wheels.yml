name: Wheels

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheels:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Build
        run: |
          python -m pip install 'pip>=25.1'
          python -m pip install --group wheel
          python build_backend/hornbeam_build.py
      - name: Test
        run: |
          python -m pip install "$(echo dist/hornbeam-*.whl)[dask]"
          python -m pytest tests/wheel
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Check the bytes on the oldest Python
        run: |
          python -m pip install dist/hornbeam_slim-*.whl
          python tests/jobs.py | diff --strip-trailing-cr - tests/digests.txt
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.runner }}
          path: dist/*.whl
