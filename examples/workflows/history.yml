# Keeps main's history in the cache: by replay after each push, and live each night. It goes with shards.yml and
# preview.yml, which only read the history. pull-request.yml and two-agents.yml keep their own.
name: gate history
on:
  push:
    branches: [main]
  schedule:
    - cron: "47 2 * * *"
permissions: {}
concurrency:
  group: ${{ github.workflow }}  # runs take turns, so that each adds to the history of the one before
jobs:
  update:
    runs-on: ubuntu-latest
    permissions:
      contents: read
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
          update-history: ${{ github.event_name == 'schedule' && 'live' || 'replay' }}
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          AGENT_TOKEN: ${{ secrets.AGENT_TOKEN }}  # every secret that main's agent needs
      - uses: actions/cache/save@v6
        if: always()
        with:
          path: .gate/history
          key: gate/history/${{ github.run_id }}-${{ github.run_attempt }}
