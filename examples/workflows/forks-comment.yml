# Posts the comment for forks and Dependabot, whose own jobs get a read-only token. It goes with pull-request.yml, and
# works once it is on the default branch. It checks nothing out, and runs nothing that the pull request wrote.
name: gate comment
on:  # zizmor: ignore[dangerous-triggers] the artifact is only read, as untrusted data
  workflow_run:
    workflows: [gate]
    types: [completed]
permissions: {}
jobs:
  comment:
    if: >-
      github.event.workflow_run.event == 'pull_request'
      && github.event.workflow_run.conclusion != 'cancelled'
      && (github.event.workflow_run.head_repository.full_name != github.repository
      || startsWith(github.event.workflow_run.head_branch, 'dependabot/'))
    runs-on: ubuntu-latest
    permissions:
      actions: read
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: gate
          path: finished
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - uses: OWNER/gate@v0
        with:
          post: finished
