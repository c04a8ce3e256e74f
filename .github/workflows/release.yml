name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    container:
      image: rust:1-bookworm
      # The tests run aarch64 programs in a namespace of their own.
      options: --privileged
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - name: Check that the tag is the version
        run: grep --line-regexp --fixed-strings "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: rustup target add aarch64-unknown-linux-gnu x86_64-pc-windows-msvc
      - run: .ci/install
      - run: |
          source .ci/environment
          release/build.py dist
          PACKAGER_TEST_RELEASE=dist python3 -m unittest discover --verbose -s tests/release
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: dist

  # The files were linked on Linux, and have so far met only Wine.
  windows:
    needs: build
    runs-on: windows-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: release
          path: dist
      - run: Expand-Archive dist/*.zip unpacked; Move-Item unpacked/*/packager.exe .
      - uses: ./.github/test-on-windows
        with:
          packager: packager.exe

  publish:
    needs: windows
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
