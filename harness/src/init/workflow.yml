name: @NAME@

@HEAD@
jobs:
  test:
    runs-on: ubuntu-latest
    # xarch fetches QEMU and the rest from the Debian mirror that this image uses. Its Rust is the
    # newest, and gives way to a rust-toolchain.toml.
    container: rust:trixie
    timeout-minutes: 180
    env:
      XARCH_CACHE_DIR: /var/cache/xarch/cache
      XARCH_ROOT: /var/cache/xarch/program
    steps:
      - uses: actions/checkout@v7

      - name: Prepare the container
        run: |
          apt-get update
          git config --global --add safe.directory "$GITHUB_WORKSPACE"

      - name: Restore xarch and its emulators
        id: restore
        uses: actions/cache/restore@v6
        with:
          path: /var/cache/xarch
          key: xarch-tools-
          restore-keys: xarch-tools-

      # Outside the project, whose toolchain may be too old to build xarch. If the restored one is
      # the same, cargo does nothing.
      - name: Install xarch
        working-directory: /
        env:
          XARCH_GIT: ${{ vars.XARCH_GIT }}
        run: |
          CARGO_INSTALL_ROOT="$XARCH_ROOT" @INSTALL@
          echo "$XARCH_ROOT/bin" >> "$GITHUB_PATH"

@STEPS@
      - name: Publish the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: xarch-report
          path: xarch-report
          overwrite: true

      - name: Name what xarch now has
        id: tools
        if: ${{ !cancelled() }}
        run: |
          sum=$( (cat "$XARCH_ROOT/.crates.toml"; ls -d "$XARCH_CACHE_DIR"/parts-*/*/) | sha256sum)
          echo "key=xarch-tools-${sum%% *}" >> "$GITHUB_OUTPUT"

      - name: Keep xarch and its emulators, if they changed
        if: ${{ !cancelled() && steps.tools.outputs.key != steps.restore.outputs.cache-matched-key }}
        uses: actions/cache/save@v6
        with:
          path: /var/cache/xarch
          key: ${{ steps.tools.outputs.key }}
