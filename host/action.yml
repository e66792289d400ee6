name: Agent gate on the host
description: Stops a pull request from making a conversational agent worse. Sees the job's own packages and localhost.

# The inputs and outputs are those of ../action.yml, and a test holds them equal.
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
    value: ${{ steps.gate.outputs.verdict }}
  score:
    description: The draft's mean score. Empty where nothing was scored.
    value: ${{ steps.gate.outputs.score }}
  baseline-score:
    description: The baseline's mean score. Empty where there is none.
    value: ${{ steps.gate.outputs.baseline-score }}
  pass-rate:
    description: The share of the draft's first trials that passed.
    value: ${{ steps.gate.outputs.pass-rate }}
  cost:
    description: Dollars spent. Empty where that is not known.
    value: ${{ steps.gate.outputs.cost }}
  cases:
    description: How many cases were selected.
    value: ${{ steps.gate.outputs.cases }}
  passed:
    description: How many passed.
    value: ${{ steps.gate.outputs.passed }}
  failed:
    description: How many failed.
    value: ${{ steps.gate.outputs.failed }}
  errors:
    description: How many ended in error.
    value: ${{ steps.gate.outputs.errors }}
  regressed:
    description: How many regressed.
    value: ${{ steps.gate.outputs.regressed }}
  fixed:
    description: How many were fixed.
    value: ${{ steps.gate.outputs.fixed }}
  flaky:
    description: How many were flaky.
    value: ${{ steps.gate.outputs.flaky }}
  weakened:
    description: How many tests the change weakened.
    value: ${{ steps.gate.outputs.weakened }}
  out:
    description: The folder of the reports, from the workspace.
    value: ${{ steps.gate.outputs.out }}
  json:
    description: The path of run.json.
    value: ${{ steps.gate.outputs.json }}
  junit:
    description: The path of junit.xml.
    value: ${{ steps.gate.outputs.junit }}
  html:
    description: The path of report.html.
    value: ${{ steps.gate.outputs.html }}
  markdown:
    description: The path of comment.md.
    value: ${{ steps.gate.outputs.markdown }}

runs:
  using: composite  # with no nested action, which an organisation that demands pinned commits would refuse
  steps:
    - name: Install gate, apart from the job's packages
      id: installed
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/install"
    - name: Run gate
      id: gate
      shell: bash
      env:
        INPUT_PYTHON: ${{ steps.installed.outputs.python }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_CASES: ${{ inputs.cases }}
        INPUT_TAGS: ${{ inputs.tags }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_ALL: ${{ inputs.all }}
        INPUT_REPEAT: ${{ inputs.repeat }}
        INPUT_MIN_SCORE: ${{ inputs.min-score }}
        INPUT_MIN_PASS_RATE: ${{ inputs.min-pass-rate }}
        INPUT_CASE_THRESHOLD: ${{ inputs.case-threshold }}
        INPUT_TARGET: ${{ inputs.target }}
        INPUT_JUDGE_MODEL: ${{ inputs.judge-model }}
        INPUT_PROMOTE: ${{ inputs.promote }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_MERGE: ${{ inputs.merge }}
        INPUT_POST: ${{ inputs.post }}
        INPUT_UPDATE_HISTORY: ${{ inputs.update-history }}
        INPUT_OUT: ${{ inputs.out }}
        INPUT_REPORT_ONLY: ${{ inputs.report-only }}
        INPUT_VERBOSE: ${{ inputs.verbose }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_COMMENT_KEY: ${{ inputs.comment-key }}
        INPUT_MATRIX: ${{ inputs.matrix }}
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_LANGFUSE_PUBLIC_KEY: ${{ inputs.langfuse-public-key }}
        INPUT_LANGFUSE_SECRET_KEY: ${{ inputs.langfuse-secret-key }}
        INPUT_LANGFUSE_BASE_URL: ${{ inputs.langfuse-base-url }}
      # With exec, the signal that cancels a job reaches gate, which then writes its reports.
      run: exec "$INPUT_PYTHON" -I -m gate action
