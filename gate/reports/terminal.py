"""The report at the end of a run, for a terminal or a CI log."""

import difflib
from collections import Counter
from pathlib import Path

from gate.core import rounding
from gate.core.files import shown_path
from gate.core.run import CaseResult, Change, Difference, Run, Verdict, band
from gate.core.spend import describe_cost
from gate.core.text import as_text, clip, count, one_line
from gate.core.transcript import Transcript
from gate.core.trial import CheckResult, Judgement, Outcome, ReadTrial, Side, Trial
from gate.diagnosis.families import diagnose_case
from gate.reports import against_main, wording
from gate.reports.excerpts import example_trial, log_end, place_of
from gate.reports.managed import versions
from gate.reports.shell import Console, Piece

_ALL_LISTED = 60  # in a larger run, cases that simply passed are counted and not listed
_MOST_LISTED = 100
_MOST_EXPLAINED = 20
_UNREMARKABLE = ("passed", wording.SAME_AS_MAIN)
_MARKS = {
    Outcome.PASSED: ("✓", "green"),
    Outcome.FAILED: ("✗", "red"),
    Outcome.ERROR: ("!", "yellow"),
    Outcome.SKIPPED: ("-", "dim"),
}
_STYLES = {Verdict.PASS: "bold green", Verdict.BLOCK: "bold red", Verdict.ERROR: "bold yellow"}


def show_start(console: Console, run: Run) -> None:
    console.line((run.name, "bold"), f": {run.selection}")
    if run.cases:
        none = "none, as " if run.baseline == "none" else ""
        console.line(f"Baseline: {none}{run.baseline_note}" if run.baseline_note else "Baseline: none")
    for title, text in versions(run):
        console.line(f"{title}: {text}")


def show_run(console: Console, run: Run, read: ReadTrial, folder: Path, *, verbose: bool = False) -> None:
    played = [case for case in run.cases if case.draft]
    causes = Counter(case.why for case in played if case.outcome is Outcome.ERROR and not case.blocked_by)
    shared = {why: number for why, number in causes.items() if number > 3}  # said once, not for each case
    shown = [case for case in run.worst_first() if case.draft and (case.blocked_by or case.why not in shared)]
    _list_cases(console, played, shown, read, verbose)
    to_explain = [case for case in shown if verbose or _needs_explaining(case)]
    said: set[str] = set()
    for case in to_explain if verbose else to_explain[:_MOST_EXPLAINED]:
        _explain(console, run, case, read, said, verbose)
    if not verbose and len(to_explain) > _MOST_EXPLAINED:
        console.line()
        console.line(f"… and {len(to_explain) - _MOST_EXPLAINED:,} more, in report.html or with --verbose")
    for why, number in shared.items():
        if not any(one_line(why, 80)[:-1] in reason for reason in run.reasons):
            console.line()
            console.line(_MARKS[Outcome.ERROR], f" {count(number, 'case')} ended in error: {why}")
        _show_log(console, example_trial(next(case for case in played if case.why == why), Side.DRAFT, read))
    _list_weakened(console, run)
    _summarise(console, run, folder)


def _needs_explaining(case: CaseResult) -> bool:
    """A failure that is known, or is the same as main's, is not this change's to explain."""
    return bool(case.why) and not case.same_as_main and wording.label(case) != wording.KNOWN_FAILURE


def _list_cases(
    console: Console, played: list[CaseResult], shown: list[CaseResult], read: ReadTrial, verbose: bool
) -> None:
    if verbose or len(played) <= _ALL_LISTED:
        wanted = {case.id for case in shown}
    else:
        wanted = {case.id for case in shown[:_MOST_LISTED] if wording.label(case) not in _UNREMARKABLE}
    cases = [case for case in played if case.id in wanted]
    width = min(56, max((len(case.name) for case in cases), default=0))
    suite = None
    for case in cases:
        if case.suite != suite:
            suite = case.suite
            console.line()
            console.line((one_line(suite), "bold"))
        score = "    " if case.score is None else rounding.score(case.score)
        console.line("  ", _MARKS[case.outcome], f" {one_line(case.name, 120):<{width}}  {score}", *_remarks(case))
        explained_below = verbose or case.why
        trial = None if explained_below else example_trial(case, Side.DRAFT, read)
        if trial and trial.judgement:
            _show_judgement(console, trial.judgement, "      ", reasons=False)


def _remarks(case: CaseResult) -> list[Piece]:
    label = wording.label(case)
    quiet = "dim" if case.same_as_main else "yellow"
    style = "bold red" if case.blocked_by else "green" if case.change is Change.FIXED else quiet
    pieces: list[Piece] = [] if label in ("passed", "failed") else [(f"  {label}", style)]
    if label == wording.KNOWN_FAILURE:
        pieces.append((f": {one_line(case.known_failure, 100)}", "dim"))
    if case.critical and case.blocked_by:
        pieces.append(("  critical", style))
    has_telling_counts = case.outcome is Outcome.FAILED if case.same_as_main else len(case.draft) > 1
    if has_telling_counts:
        pieces.append((f"  {wording.tallies(case, (Side.BASELINE, Side.DRAFT))}", "dim"))
    return pieces


def _explain(console: Console, run: Run, case: CaseResult, read: ReadTrial, said: set[str], verbose: bool) -> None:
    if (trial := example_trial(case, Side.DRAFT, read)) is None:
        return
    place = f"  {place_of(run, case)}"
    console.line()
    console.line(_MARKS[trial.outcome], (f" {one_line(case.name)}", "bold"), *_remarks(case), (place, "dim"))
    if verbose:
        _show_transcript(console, trial.transcript, "    ")
    if trial.error or case.undecided:
        console.block(case.why, "    ", "yellow")
    _show_log(console, trial)
    for check in sorted(trial.checks, key=lambda check: check.key in case.old_failures):
        if check.outcome is Outcome.FAILED and check.key in case.old_failures:
            console.line((f"    {wording.ALSO_ON_MAIN}: {one_line(check.reason, 400)}", "dim"))
        elif check.outcome is Outcome.FAILED or (check.outcome is Outcome.ERROR and not trial.error):
            _show_check(console, check, trial, verbose)
    if trial.judgement:
        _show_judgement(console, trial.judgement, "    ", reasons=True)
    if case.first_difference:
        _show_difference(console, case.first_difference, said)
    if _needs_explaining(case):
        if found := diagnose_case(run, case, trial, example_trial(case, Side.BASELINE, read)):
            console.line(("    Likely cause: ", "yellow"), one_line(str(found), 500))
        if url := run.trace_url(case):
            console.line(("    trace: ", "dim"), url)
        console.line(("    replay: ", "dim"), wording.replay(run, case))


def _show_difference(console: Console, difference: Difference, said: set[str]) -> None:
    """`said` collects the details that have been shown, so that a diff which cases share is printed once."""
    is_a_repeat = difference.detail in said
    said.add(difference.detail)
    title = (f"    {wording.difference_title(difference)}: ", "yellow")
    console.line(title, one_line(difference.summary, 300), ", as above" if is_a_repeat else "")
    for line in () if is_a_repeat else difference.diff.splitlines():
        console.block(line, "      ", "green" if line.startswith("-") else "red")


def _show_log(console: Console, trial: Trial | None) -> None:
    if found := log_end(trial):
        title, lines = found
        console.line((f"    {title}:", "dim"))
        console.block(lines, "    ", "dim")


def _show_check(console: Console, check: CheckResult, trial: Trial, verbose: bool) -> None:
    where = "conversation"
    if check.turn is not None:
        where = f'turn {check.turn + 1}, "{one_line(trial.transcript.exchanges[check.turn].user, 100)}"'
    console.line(f"    {where}: ", (one_line(check.reason, 400), "red"))
    if check.outcome is Outcome.ERROR:
        return
    most = None if verbose else 12
    expected, actual = (text if verbose else clip(text, 1500) for text in (check.expected, check.actual))
    if check.diff:
        console.line(("      - expected  + got", "dim"))
        ours, theirs = ([clip(line, 500) for line in text.split("\n")[:200]] for text in (expected, actual))
        lines = [line.rstrip("\n") for line in difflib.ndiff(ours, theirs)]
        for line in lines[: most and 2 * most]:
            console.block(line, "      ", {"-": "green", "+": "red", "?": "dim"}.get(line[0], ""))
        return
    if "\n" in expected:
        console.line(("      expected:", "dim"))
        console.block(expected, "      ", most=most)
    else:
        console.line(("      expected: ", "dim"), expected)
    console.line(("      got:", "dim"))
    console.block(actual or "(nothing)", "      ", most=most)


def _show_judgement(console: Console, judgement: Judgement, indent: str, *, reasons: bool) -> None:
    for criterion in judgement.criteria:
        earned = rounding.number(criterion.score * criterion.weight, judgement.threshold * criterion.weight)
        points = f"{earned}/{rounding.number(criterion.weight)}"
        weak = criterion.score < judgement.threshold
        console.line(indent, (points, "yellow" if weak else "green"), f" {one_line(criterion.text)}")
        if reasons and weak and criterion.reason:
            console.block(one_line(criterion.reason, 400), indent + "  ", "dim")
    for failure in judgement.critical_failures:
        if failure.happened:
            console.line(indent, ("Critical failure: ", "bold red"), one_line(failure.text))
            console.block(one_line(failure.reason, 400), indent + "  ", "dim")
    if judgement.criteria and not judgement.reached:
        console.line(indent, one_line(judgement.shortfall, 350))
    elif judgement.verdict:
        console.line(indent, ("judge: ", "dim"), one_line(judgement.verdict, 300))


def _show_transcript(console: Console, transcript: Transcript, indent: str) -> None:
    for exchange in transcript.exchanges:
        console.line(indent, ("user", "cyan"))
        console.block(exchange.user, indent)
        if (reply := exchange.reply) is None:
            continue
        for call in reply.tool_calls or ():
            answer = f"error: {call.error}" if call.error else as_text(call.result)
            called = f" {call.name}({one_line(as_text(call.arguments or {}))}) → {one_line(answer)}"
            console.line(indent, ("mock" if call.mocked else "tool", "magenta"), (called, "dim"))
        intent = f", intent {one_line(reply.intent)}" if reply.intent else ""
        console.line(indent, ("agent", "cyan"), (f" {exchange.latency_ms:,.0f} ms{intent}", "dim"))
        console.block(clip(reply.text, 20_000), indent)


def _list_weakened(console: Console, run: Run) -> None:
    if run.weakened:
        console.line()
        console.line(("Weakened by this change", "bold"))
    for weakening in run.weakened[:_MOST_LISTED]:
        notes = filter(None, (weakening.detail, wording.old_version(weakening), weakening.old_why))
        console.line(f"  {one_line(weakening.id)}: ", (weakening.how, "yellow"), *(f"; {note}" for note in notes))
    if len(run.weakened) > _MOST_LISTED:
        console.line(f"  … and {len(run.weakened) - _MOST_LISTED:,} more, in run.json")


def _summarise(console: Console, run: Run, folder: Path) -> None:
    totals = run.totals
    console.line()
    if run.cases:
        others = ((totals.failed, "failed"), (totals.errors, "in error"), (totals.skipped, "not played"))
        counts = "".join(f", {number:,} {word}" for number, word in others if number)
        effort = f" ({count(totals.trials, 'trial')} in {wording.duration(run.seconds)})"
        passed = f"{totals.passed:,} of {count(totals.cases, 'case')} passed{wording.unsteady_passes(run)}"
        console.line(passed + counts, (effort, "dim"))
    if totals.score is not None:
        (score, main), change = wording.scores(totals), wording.score_change(run)
        beside = f"; main {main}, change {change}" if change else ""
        console.line(f"Average score {score}{wording.score_basis(run)}, ", (band(totals.score), "bold"), beside)
    if chances := wording.pass_k(run):
        console.line(f"Reliability: {chances}")
    checks = sorted(totals.checks.items())
    accuracy = [f"{kind} {held}/{tried} ({rounding.percent(held / tried)})" for kind, (held, tried) in checks]
    for start in range(0, len(accuracy), 4):
        console.line(("Accuracy: " if start == 0 else " " * 10, "dim"), (", ".join(accuracy[start : start + 4]), "dim"))
    if spend := [f"{role} {usage.tokens:,} tokens, {describe_cost(usage)}" for role, usage in run.spend.items()]:
        console.line((f"Spent: {'; '.join(spend)}", "dim"))
    for line in against_main.figures(run):
        console.line(line)
    if run.previous:
        for word, ids in (("regressed", run.previous.regressed), ("fixed", run.previous.fixed)):
            if ids:
                console.line(f"Since the previous run, for information: {word} {one_line(', '.join(ids), 300)}")
    if run.tracing and run.tracing.comparison_url:
        console.line(("Langfuse: ", "dim"), run.tracing.comparison_url)
    console.line(("Reports: ", "dim"), shown_path(folder))
    for notice in run.notices:
        console.line((f"Note: {notice}", "dim"))
    for warning in run.warnings:
        console.line(("Warning: ", "yellow"), warning)
    for finding in run.accepted:
        console.line(("Accepted: ", "yellow"), finding.text)
    for line in (*against_main.assurance(run), *against_main.kinds_of_block(run)):
        console.line(line)
    reasons = "; ".join(run.reasons)
    console.line((wording.VERDICTS[run.verdict], _STYLES[run.verdict]), f": {reasons}" if reasons else "")
    if run.shard:
        console.line(("This is one shard: `gate merge` gives the verdict.", "dim"))
    elif run.report_only and run.verdict is not Verdict.PASS:
        console.line(("Exit 0 all the same, because of --report-only.", "dim"))
