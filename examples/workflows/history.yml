# Keeps main's history in the cache: by replay after each push, and live each night.
# The workflow that gates pull requests needs the same `actions/cache/restore` step before gate.
name: gate history
on:
  push:
    branches: [main]
  schedule:
    - cron: "47 2 * * *"
permissions: {}
concurrency:
  group: gate-history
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
          key: gate-history
          restore-keys: gate-history-
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt
      - run: pipx install git+https://github.com/OWNER/gate@v0
      - run: gate history update ${REPEAT:+--repeat "$REPEAT"}
        env:
          REPEAT: ${{ github.event_name == 'schedule' && '2' || '' }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - uses: actions/cache/save@v6
        with:
          path: .gate/history
          key: gate-history-${{ github.run_id }}-${{ github.run_attempt }}
