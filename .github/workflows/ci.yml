name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    container: rust:1.95.0-trixie
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - run: apt-get update
      # Without these, the tests of the pages, the workflows and nextest would be skipped.
      - run: apt-get install --yes --no-install-recommends chromium
      - uses: mamba-org/setup-micromamba@v3
      - run: |
          micromamba create --yes --prefix /opt/tools --channel conda-forge actionlint shellcheck cargo-nextest
          echo /opt/tools/bin >> "$GITHUB_PATH"
      - run: rustup component add clippy rustfmt rust-src
      - run: .ci/run
