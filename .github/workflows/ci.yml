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
      - uses: actions/checkout@v5
      - run: apt-get update
      - run: rustup component add clippy rustfmt rust-src
      - run: .ci/run
