on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: xarch-${{ github.ref }}
  cancel-in-progress: true
---
      - name: Test
        working-directory: @FOLDER@
        run: |
          reports="$GITHUB_WORKSPACE/xarch-report"
          cargo xarch test --html "$reports/index.html" --junit "$reports/junit.xml" \
            --json "$reports/report.json" --markdown "$GITHUB_STEP_SUMMARY"
