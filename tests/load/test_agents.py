import resource

from junitparser import JUnitXml

TWO_TURNS = {"name": "two turns", "turns": [{"user": "one"}, {"user": "two", "expect": {"equals": "ok"}}]}
ANSWER = """echo '{"reply": "ok"}'"""


def set_up(project, script):
    agent = {"type": "command", "command": "sh agent.sh"}
    project.write({"gate.yaml": {"agent": agent}, "agent.sh": script, "cases/two.yaml": TWO_TURNS})


def test_the_start_up_of_a_command_never_blocks_and_slow_answers_do(project, load):
    set_up(project, f"sleep 2; while read -r line; do {ANSWER}; done")
    arguments = ("--users", 2, "--requests", 2, "--max-p95-ms", 1500)
    cold, warm = load(*arguments), load(*arguments, "--warm-up")

    assert cold.code == 3, cold
    assert "--warm-up" in cold.load["unknowns"][0] + cold.load["warnings"][-1]
    assert [result.load["tests"][0]["start_up"]["requests"] for result in (cold, warm)] == [2, 0]
    assert warm.code == 0, warm

    set_up(project, f"while read -r line; do sleep 0.8; {ANSWER}; done")
    assert load("--users", 2, "--requests", 1, "--max-p95-ms", 1).code == 1


def test_a_command_that_exits_after_each_answer_has_no_errors(project, load):
    set_up(project, f"read -r line; {ANSWER}; sleep 0.5")
    result = load("--users", 2, "--requests", 3, "--max-error-rate", 0)

    assert (result.code, result.load["errors"]) == (0, 0), result
    assert "started for each message" in result.output


def test_a_row_that_is_only_marked_takes_the_load_of_the_config(project, serve, load):
    agent = {"type": "http", "url": serve(lambda _: {"reply": "ok"}).url}
    sheet = "utterance,threadCount,requestsPerThread,dialogType\nrush,2,2,\nmarked,,,performance_scalability\n"
    project.write({"gate.yaml": {"agent": agent}, "cases/load.csv": sheet})
    assert '"marked": one conversation is no load' in load().output

    project.write({"gate.yaml": {"agent": agent, "load": {"users": 3, "requests": 4}}})
    assert {test["name"]: test["requests"] for test in load().load["tests"]} == {"rush": 4, "marked": 12}


def test_a_full_disk_hides_no_block_and_leaves_no_green_report(project, load):
    def fill():  # report.html alone is larger
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))

    project.env["PYTHONDONTWRITEBYTECODE"] = "1"  # the limit would cut cached bytecode short
    set_up(project, f"while read -r line; do {ANSWER}; done")
    sound = load("--users", 1, "--requests", 2, preexec_fn=fill)
    assert (sound.code, sound.run["verdict"]) == (3, "error"), sound
    assert "cannot write" in sound.text("comment.md")
    assert JUnitXml.fromfile(str(sound.folder / "junit.xml")).errors

    set_up(project, "exit 1")
    assert load("--users", 1, "--requests", 2, "--max-error-rate", 0, preexec_fn=fill).code == 1
