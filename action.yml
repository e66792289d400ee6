name: Agent gate
description: Stops a pull request from making a conversational agent worse. Runs in a container.
branding:
  icon: shield
  color: blue

inputs:
  config:
    description: The gate.yaml, or its folder. Default is the one at the root of the workspace.
  cases:
    description: Only these paths, suites or case names, one a line.
  tags:
    description: Only cases with one of these tags, separated by commas.
  base:
    description: Compare with the commit where HEAD left this branch. Default is the base that the event calls for.
  all:
    description: Run every case, whatever changed.
    default: "false"
  repeat:
    description: Trials of each case on each side.
    default: "1"
  min-score:
    description: A floor on the mean score, from 0 to 1. Applies only if stricter than the base commit's policy.
  min-pass-rate:
    description: A floor on the share of cases that pass. Applies only if stricter than the base commit's policy.
  case-threshold:
    description: The rubric score that a trial needs. Applies only if stricter than the base commit's policy.
  target:
    description: Play against this entry of `targets`.
  judge-model:
    description: The judge's model, in place of the config's.
  promote:
    description: If the run passes, put this label on the draft's prompt in Langfuse.
  shard:
    description: Play one part of the selection, written I/N. A shard posts no comment.
  merge:
    description: In place of a run, join the shards in or under these folders, one a line, into one verdict.
  post:
    description: In place of a run, post the finished run in or under this folder on its pull request.
  update-history:
    description: In place of a run, update main's history. `replay` plays only what is needed, and `live` every case.
    default: "false"
  out:
    description: The folder for the reports. Default is one under gate-results.
  report-only:
    description: Pass the check even where the run blocks or cannot tell.
    default: "false"
  verbose:
    description: Show every conversation in the log.
    default: "false"
  comment:
    description: Keep a comment on the pull request.
    default: "true"
  comment-key:
    description: Tells apart the comments of a matrix whose jobs share a config and a target.
  matrix:
    description: Tells apart the results of a matrix's jobs. Leave it as it is.
    default: ${{ toJSON(matrix) }}
  token:
    description: Posts the comment, reads the label and fetches the base commit. The agent is not given it.
    default: ${{ github.token }}
  langfuse-public-key:
    description: With the secret key, sends the run to Langfuse.
  langfuse-secret-key:
    description: The secret key of the Langfuse project.
  langfuse-base-url:
    description: The address of Langfuse, where it is not the default one.

outputs:
  verdict:
    description: pass, block or error, also with report-only.
  score:
    description: The draft's mean score. Empty where nothing was scored.
  baseline-score:
    description: The baseline's mean score. Empty where there is none.
  pass-rate:
    description: The share of the draft's first trials that passed.
  cost:
    description: Dollars spent. Empty where that is not known.
  cases:
    description: How many cases were selected.
  passed:
    description: How many passed.
  failed:
    description: How many failed.
  errors:
    description: How many ended in error.
  regressed:
    description: How many regressed.
  fixed:
    description: How many were fixed.
  flaky:
    description: How many were flaky.
  weakened:
    description: How many tests the change weakened.
  out:
    description: The folder of the reports, from the workspace.
  json:
    description: The path of run.json.
  junit:
    description: The path of junit.xml.
  html:
    description: The path of report.html.
  markdown:
    description: The path of comment.md.

runs:
  using: docker
  image: Dockerfile
