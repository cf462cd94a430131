name: nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read
  issues: write

concurrency: nightly

jobs:
  guests:
    runs-on: ubuntu-latest
    # Pins the toolchain that guests/baseline.json was counted with. xarch fetches QEMU and the
    # rest from the Debian mirror that this image uses.
    container: rust:1.95.0-trixie
    timeout-minutes: 180
    env:
      XARCH_CACHE_DIR: /var/cache/xarch
      # The baseline was counted with a standard library built from source.
      XARCH_STD: rust-src
    steps:
      - uses: actions/checkout@v7

      - name: Prepare the container
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends gh
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          rustup component add rust-src

      - name: Restore the emulators and the earlier nights
        uses: actions/cache/restore@v6
        with:
          path: |
            /var/cache/xarch
            target/nightly/nights
          key: nightly-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: nightly-

      - name: Test, benchmark and report
        env:
          GH_TOKEN: ${{ github.token }}
        run: cargo xtask nightly --github-issue "The nightly run fails"

      - name: Publish the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: reports
          path: target/nightly/report
          overwrite: true

      - name: Keep the emulators and the nights
        if: ${{ !cancelled() }}
        uses: actions/cache/save@v6
        with:
          path: |
            /var/cache/xarch
            target/nightly/nights
          key: nightly-${{ github.run_id }}-${{ github.run_attempt }}
