# Tests a prompt when it gets the label `draft` in Langfuse, and moves the label `production` to it if it passes.
# In Langfuse, add an automation for prompts that sends this repository a dispatch of the type below.
name: gate prompt
on:
  repository_dispatch:
    types: [langfuse-prompt-update]
  workflow_dispatch:
permissions: {}
jobs:
  gate:
    # A promotion is a change of the prompt too, and must not start another run.
    if: >-
      github.event_name == 'workflow_dispatch' || (
        github.event.client_payload.prompt.name == 'support'
        && contains(github.event.client_payload.prompt.labels, 'draft')
        && !contains(github.event.client_payload.prompt.labels, 'production')
      )
    # One at a time, so that each is compared with what the one before left in production.
    concurrency:
      group: gate-prompt-support
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: OWNER/gate@v0
        with:
          promote: production
          langfuse-public-key: ${{ secrets.LANGFUSE_PUBLIC_KEY }}
          langfuse-secret-key: ${{ secrets.LANGFUSE_SECRET_KEY }}
          langfuse-base-url: ${{ vars.LANGFUSE_BASE_URL }}
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: gate
          path: gate-results
