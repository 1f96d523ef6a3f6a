name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          # On a platform without stored digests, the golden runs are compared with an earlier commit.
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: mamba-org/setup-micromamba@v2
      - name: Make room for libtorch
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - run: rustup update stable
      - name: Lint, test and gate the accuracies
        run: bash .ci/run
      - name: Show the gate's tables
        if: always()
        run: find reports -name check.md -exec cat {} + >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: accuracy-gate
          path: reports/*/*/check.xml
