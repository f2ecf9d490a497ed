name: Release

# A tag publishes; a run by hand only builds.
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  tag:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: The tag is the version
        if: github.ref_type == 'tag'
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml

  build:
    needs: tag
    strategy:
      fail-fast: false
      matrix:
        # Debian 12's C library is the oldest that the Linux builds then run with.
        include:
          - {runner: ubuntu-24.04, container: "rust:1.95-bookworm"}
          - {runner: ubuntu-24.04-arm, container: "rust:1.95-bookworm"}
          - {runner: macos-15-intel}
          - {runner: macos-15}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - if: runner.os == 'Linux'
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - if: runner.os == 'macOS'
        run: brew install gnu-tar && rustup default 1.95
      - run: scripts/package --out packages
      - name: The tarball works outside the checkout
        run: |
          cd "$(mktemp -d)"
          tar -xzf "$GITHUB_WORKSPACE"/packages/*.tar.gz --strip-components 1
          bin/hullwright -C trial init
          bin/hullwright -C trial render
          bin/hullwright -C trial check
      - uses: actions/upload-artifact@v6
        with:
          name: packages-${{ matrix.runner }}
          path: packages/hullwright*

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
          path: packages
      - run: scripts/release packages "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "${GITHUB_REF_NAME#v}"
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          IS_PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes --prerelease="$IS_PRERELEASE" packages/*
