name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    container:
      image: rust:1-bookworm
      # The tests make namespaces and mounts, to stand in for other hosts.
      options: --privileged
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: git config --global --add safe.directory "$PWD"
      - run: rustup target add aarch64-unknown-linux-gnu
      - run: .ci/run

  # The only place where aarch64 code runs on real hardware: the other job emulates it.
  aarch64:
    runs-on: ubuntu-24.04-arm
    container: rust:1-bookworm
    env:
      PACKAGER_PYTHON: /usr/bin/python3.11
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install -y python3-venv
      - run: "cargo test --test e2e -- parity:: exits:: running::"
      - name: Run numpy, cryptography and a pool
        run: |
          target/debug/packager build tests/e2e/aarch64/packages.py -o packages
          ./packages | diff - tests/e2e/aarch64/packages.txt

  # The only place where Windows is real: the first job has Wine.
  windows:
    runs-on: windows-latest
    steps:
      - uses: actions/checkout@v4
      - run: cargo build
      - uses: ./.github/test-on-windows
        with:
          packager: target/debug/packager.exe

  # The only place where the real python-build-standalone is tried: the tests use a replica.
  default-distribution:
    runs-on: ubuntu-latest
    container: rust:1-bookworm
    strategy:
      fail-fast: false
      matrix:
        python: [3.11.18, 3.12.16, 3.13.18, 3.14.10, 3.15.2, 3.14.10t, 3.15.2t]
    env:
      PACKAGER_PYTHON: ${{ matrix.python }}
      PACKAGER_CACHE_DIR: /tmp/cache
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - name: Run the README's first command
        run: |
          grep --max-count=1 '^cargo run' README.md | tee /dev/stderr | bash -e | tee printed
          grep --line-regexp 'Hello, world!' printed
      - name: Check that no other source stood in for the download
        run: |
          target/release/packager build --verbose examples/python/app.toml -o python 2>&1 | tee log
          grep "^Using CPython $PACKAGER_PYTHON at ./tmp/cache/packager-store-1/python/" log
          ./python -c 'import ctypes, sqlite3, ssl, tkinter; print(ssl.OPENSSL_VERSION, tkinter.Tcl().eval("info patchlevel"))'
