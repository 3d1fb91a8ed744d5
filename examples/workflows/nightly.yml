name: statefence nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  # Your copy of statefence: a git URL with a tag or commit, or a path in this repository.
  STATEFENCE_SOURCE: git+https://git.example.org/statefence.git@COMMIT

jobs:
  walk:
    runs-on: ubuntu-latest
    timeout-minutes: 80
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    env:
      SHARD: ${{ matrix.shard }}
      SHARDS: ${{ strategy.job-total }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      # Also install what your drivers and your migrate command need.
      - run: pip install "$STATEFENCE_SOURCE"
      - uses: actions/cache/restore@v4
        with:
          path: .statefence/corpus
          key: statefence-corpus-${{ matrix.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: statefence-corpus-${{ matrix.shard }}-
      - run: statefence walk --for 1h --shard "$SHARD/$SHARDS" --json "shard-$SHARD.json"
      # A step of its own, so that a night with findings keeps its corpus too.
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: .statefence/corpus
          key: statefence-corpus-${{ matrix.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() }}
        with:
          name: statefence-shard-${{ matrix.shard }}
          path: shard-${{ matrix.shard }}.json
          overwrite: true

  merge:
    needs: walk
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install "$STATEFENCE_SOURCE"
      - uses: actions/download-artifact@v6
        with:
          pattern: statefence-shard-*
          merge-multiple: true
      - run: statefence merge shard-*.json --html night.html
      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() }}
        with:
          name: statefence-night
          include-hidden-files: true
          overwrite: true
          path: |
            night.html
            .statefence/failures/

  # Remove this job if the suite has no tla/ folder. The runner has Java, and statefence downloads TLC.
  tla:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      # Also install what your drivers and your migrate command need.
      - run: pip install "$STATEFENCE_SOURCE"
      - run: statefence tla --html tla.html
      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() }}
        with:
          name: statefence-tla
          include-hidden-files: true
          overwrite: true
          path: |
            tla.html
            .statefence/failures/
