name: statefence gate

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  # Your copy of statefence: a git URL with a tag or commit, or a path in this repository.
  STATEFENCE_SOURCE: git+https://git.example.org/statefence.git@COMMIT

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      # Also install what your drivers and your migrate command need.
      - run: pip install "$STATEFENCE_SOURCE"
      - run: statefence check --html report.html --junit junit.xml
      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() }}
        with:
          name: statefence-gate
          include-hidden-files: true
          path: |
            report.html
            junit.xml
            .statefence/failures/
