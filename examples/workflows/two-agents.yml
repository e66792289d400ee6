# Two Python agents in one repository, each with its own gate.yaml, packages, check and comment.
# With `watch` in each gate.yaml, a change to one agent plays none of the other's cases.
name: gate
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
  merge_group:
permissions: {}
concurrency:
  # A label does not cancel another event's run, which the required check might then read as failed.
  group: ${{ github.workflow }}-${{ github.ref }}-${{ github.event.action }}-${{ github.event.label.name }}
  cancel-in-progress: true
jobs:
  gate:
    strategy:
      fail-fast: false
      matrix:
        agent: [support, sales]
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt
        working-directory: agents/${{ matrix.agent }}
      - uses: OWNER/gate/host@v0
        with:
          config: agents/${{ matrix.agent }}
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: gate-${{ matrix.agent }}
          path: gate-results
