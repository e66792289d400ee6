"""The estimate before a run, given main's history and its recordings."""

import re

from tests.support.bots import answers

NAMES = [f"case {number}" for number in range(4)]
NOTES = {"notes.md": "Nothing that the agent reads."}


def estimated_trials(result):
    fewest, most = re.search(r"Estimate: 4 cases, (?:(\d+) to )?(\d+) trials", result.stdout).groups()
    return int(fewest or most), int(most)


def live_trials(result):
    return sum(trial["purpose"] != "replay" for trial in result.trials)


def test_the_estimate_runs_from_a_refactor_to_a_change_that_touches_every_case(main):
    main.start_proxied(dict.fromkeys(NAMES, "ok"))
    main.update()
    refactor = main.gate(NOTES)
    assert re.search(r" 0 to [1-9][\d,]* tokens, \$0.00 to \$0.0\d+ \(from earlier runs of 4 cases", refactor.stdout)
    assert "(4 of 4 cases recorded so far)" in refactor.stdout
    everything = main.gate(answers(**dict.fromkeys(NAMES, "ok, gladly")))
    assert estimated_trials(refactor) == (live_trials(refactor), live_trials(everything))
    assert live_trials(refactor) == 0


def test_without_recordings_the_low_end_pays_for_recording_main(main):
    main.start_proxied(dict.fromkeys(NAMES, "ok"))
    refactor = main.gate(NOTES)
    assert estimated_trials(refactor)[0] == live_trials(refactor) == 4


def test_history_lowers_the_estimate_of_a_run_without_replays(main):
    main.start_proxied(dict.fromkeys(NAMES, "ok"))
    first = main.gate(NOTES, "--no-replay")
    main.update("--repeat", "10")
    second = main.gate(NOTES, "--no-replay")
    for result in (first, second):
        assert estimated_trials(result) == (live_trials(result),) * 2
    assert live_trials(second) < live_trials(first)
