name: statefence preflight

on:
  workflow_dispatch:
    inputs:
      release:
        description: The version that is to go out, such as 2.4.0
        required: true
      against:
        description: The tag of the version that is running, such as v2.3.0
        required: true

permissions:
  contents: read

env:
  # Your copy of statefence: a git URL with a tag or commit, or a path in this repository.
  STATEFENCE_SOURCE: git+https://git.example.org/statefence.git@COMMIT

jobs:
  preflight:
    # The runner must be able to reach the database.
    runs-on: ubuntu-latest
    environment: production
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # --against reads the earlier release from git.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      # Also install what your migrate command needs.
      - run: pip install "$STATEFENCE_SOURCE"
      - run: statefence preflight --release "$RELEASE" --against "$AGAINST" --html preflight.html
        env:
          STATEFENCE_DB: ${{ secrets.STATEFENCE_DB }}
          RELEASE: ${{ inputs.release }}
          AGAINST: ${{ inputs.against }}
      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() }}
        with:
          name: statefence-preflight
          path: preflight.html
