name: xarch

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read
  issues: write

concurrency: xarch

jobs:
  test:
    runs-on: ubuntu-latest
    # xarch fetches QEMU and the rest from the Debian mirror that this image uses.
    container: rust:@RUST@-trixie
    timeout-minutes: 180
    env:
      XARCH_CACHE_DIR: /var/cache/xarch
    steps:
      - uses: actions/checkout@v5

      - name: Prepare the container
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends gh
          git config --global --add safe.directory "$GITHUB_WORKSPACE"

      - name: Install xarch
        env:
          XARCH_GIT: ${{ vars.XARCH_GIT }}
        run: |
          @INSTALL@

      - name: Restore the emulators and the earlier nights
        uses: actions/cache/restore@v4
        with:
          path: &kept |
            /var/cache/xarch
            xarch-nights
          key: &key xarch-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: xarch-

      - name: Test
        id: test
        working-directory: @FOLDER@
        run: |
          night="$GITHUB_WORKSPACE/xarch-nights/$(date -u +%Y%m%dT%H%M%SZ).json"
          echo "night=$night" >> "$GITHUB_OUTPUT"
          cargo xarch test --workspace --json "$night"

      - name: Report
        if: ${{ !cancelled() && steps.test.outputs.night }}
        env:
          GH_TOKEN: ${{ github.token }}
          NIGHT: ${{ steps.test.outputs.night }}
        run: |
          # Without tonight's results, last night's would be shown in their place.
          test -f "$NIGHT"
          find xarch-nights -name '*.json' | sort | head -n -30 | xargs -r rm
          cargo xarch report xarch-nights --github-issue "Nightly xarch tests fail" \
            --html xarch-report/index.html --junit xarch-report/junit.xml \
            --json xarch-report/report.json --markdown "$GITHUB_STEP_SUMMARY"

      - name: Publish the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: xarch-report
          path: xarch-report
          overwrite: true

      - name: Keep the emulators and the nights
        if: ${{ !cancelled() }}
        uses: actions/cache/save@v4
        with:
          path: *kept
          key: *key
