"""Plays short conversations against a served agent, and shows what gate took from its replies."""


def converse(project, agent, conversations, **settings):
    """`conversations` gives each case's turns, or its keys. Every reply passes."""
    cases = [
        {"name": name, "expect": {"not_contains": "forbidden"}} | (said if isinstance(said, dict) else {"turns": said})
        for name, said in conversations.items()
    ]
    return project.write({"gate.yaml": {"agent": agent, **settings}, "cases/a.yaml": {"cases": cases}}).run()


def last_trials(result):
    return {trial["case_id"].partition("::")[2]: trial for trial in result.trials if trial["side"] == "draft"}


def replies(result, name):
    return [exchange["reply"] for exchange in last_trials(result)[name]["transcript"]["exchanges"]]


def texts(result):
    """For each case that ended without an error, its replies."""
    trials = last_trials(result).items()
    return {name: [reply["text"] for reply in replies(result, name)] for name, trial in trials if not trial["error"]}


def calls(reply):
    return [(call["name"], call["arguments"], call["result"]) for call in reply["tool_calls"]]


def assert_errors(result, expected):
    """Exactly these cases ended in error, each with these words in its message."""
    found = {name: trial["error"]["message"] for name, trial in last_trials(result).items() if trial["error"]}
    assert found.keys() == expected.keys(), found
    assert all(words in found[name] for name, words in expected.items()), found
