# Plays every case five times each night, which catches a model or a tool that changed with no commit.
# It fails where main falls below the floor. The nightly update of main's history gives no such verdict.
name: gate nightly
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
permissions: {}
jobs:
  gate:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: OWNER/gate@v0
        with:
          repeat: 5
          min-pass-rate: 0.9
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: gate
          path: gate-results
