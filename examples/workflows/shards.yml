# Plays the cases on four machines, and gives one verdict and one comment. Make only the job "gate" a required check.
# history.yml keeps the history that the shards and the merge read.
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
  shard:
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    runs-on: ubuntu-latest
    permissions:
      actions: read  # after a label, to reuse this commit's earlier result
      contents: read
      pull-requests: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/cache/restore@v6
        with:
          path: .gate/history
          key: gate/history/${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: gate/history/
      - uses: OWNER/gate@v0
        with:
          shard: ${{ matrix.shard }}/4
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: gate-results
          overwrite: true
  gate:
    needs: shard
    if: always()  # a skipped job counts as passed, so this one must run however the shards ended
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: shards
      - uses: actions/cache/restore@v6
        with:
          path: .gate/history
          key: gate/history/${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: gate/history/
      - uses: OWNER/gate@v0
        with:
          merge: shards
        env:  # the verdict may need further trials
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: gate
          path: gate-results
