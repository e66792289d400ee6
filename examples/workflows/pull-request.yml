# Gates every pull request. Make the job "gate" a required check.
# Add no `paths` filter: a required check that does not start stays pending. gate picks the cases itself.
name: gate
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
  merge_group:
  # These two keep main's history, which makes pull requests cheaper. They give no verdict.
  push:
    branches: [main]
  schedule:
    - cron: "47 2 * * *"
permissions: {}
concurrency:
  # A label does not cancel another event's run, which the required check might then read as failed.
  group: ${{ github.workflow }}-${{ github.ref }}-${{ github.event.action }}-${{ github.event.label.name }}
  # On main, runs take turns, so that each adds to the history of the one before.
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}
jobs:
  gate:
    # An update of the history has another name, so it never stands in for the required check.
    name: ${{ (github.event_name == 'push' || github.event_name == 'schedule') && 'gate history' || 'gate' }}
    runs-on: ubuntu-latest
    permissions:
      actions: read  # after a label, to reuse this commit's earlier result
      contents: read
      pull-requests: write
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
          update-history: ${{ github.event_name == 'push' && 'replay' || github.event_name == 'schedule' && 'live' }}
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - uses: actions/cache/save@v6
        if: always() && (github.event_name == 'push' || github.event_name == 'schedule')
        with:
          path: .gate/history
          key: gate/history/${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: gate
          path: gate-results
