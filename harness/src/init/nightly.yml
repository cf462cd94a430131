on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read
  issues: write

concurrency: xarch
---
      - name: Restore the earlier nights
        uses: actions/cache/restore@v6
        with:
          path: xarch-nights
          key: xarch-nights-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: xarch-nights-

      - name: Install gh
        run: |
          apt-get install --yes --no-install-recommends gh

      - name: Test
        id: test
        working-directory: @FOLDER@
        run: |
          night="$GITHUB_WORKSPACE/xarch-nights/$(date -u +%Y%m%dT%H%M%SZ).json"
          echo "night=$night" >> "$GITHUB_OUTPUT"
          cargo xarch test --json "$night"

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

      - name: Keep the nights
        if: ${{ !cancelled() && steps.test.outputs.night }}
        uses: actions/cache/save@v6
        with:
          path: xarch-nights
          key: xarch-nights-${{ github.run_id }}-${{ github.run_attempt }}
