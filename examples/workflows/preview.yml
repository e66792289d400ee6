# Compares the pull request's deployed preview with main's deployment. gate waits until the preview serves this commit:
#
#   agent:
#     type: http
#     url: https://pr-${GATE_PR}.example.com/chat
#     ready: {url: "https://pr-${GATE_PR}.example.com/version", contains: "${GATE_HEAD_SHA}", timeout: 600}
#     headers: {Authorization: "Bearer ${AGENT_TOKEN}"}
#   baseline:
#     agent: {url: "https://main.example.com/chat"}
#
# Add `merge_group` only if the queue's commits are deployed too. history.yml keeps the history of main's deployment.
name: gate
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
permissions: {}
concurrency:
  # A label does not cancel another event's run, which the required check might then read as failed.
  group: ${{ github.workflow }}-${{ github.ref }}-${{ github.event.action }}-${{ github.event.label.name }}
  cancel-in-progress: true
jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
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
          langfuse-public-key: ${{ secrets.LANGFUSE_PUBLIC_KEY }}
          langfuse-secret-key: ${{ secrets.LANGFUSE_SECRET_KEY }}
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          AGENT_TOKEN: ${{ secrets.AGENT_TOKEN }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: gate
          path: gate-results
