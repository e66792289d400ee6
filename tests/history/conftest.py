import json

import pytest

from tests.support.bots import config, in_repo, suite
from tests.support.providers import provider, provider_env

PROXIED = """
import json, os, pathlib, urllib.request

PROMPTS = json.loads((pathlib.Path(__file__).parent / "answers.txt").read_text())

def reply(request):
    text, url = request["message"], os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    messages = [{"role": "system", "content": PROMPTS[text]}, {"role": "user", "content": text}]
    headers = {"content-type": "application/json", "authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    body = json.dumps({"model": "gpt-4o", "messages": messages}).encode()
    try:
        with urllib.request.urlopen(urllib.request.Request(url, body, headers)) as answer:
            return json.load(answer)["choices"][0]["message"]["content"]
    except OSError:
        return "Sorry, something went wrong."
"""


class Main:
    """A repository whose agent gives each case a fixed reply, and the commands that use its history."""

    def __init__(self, project, serve):
        self.project = project
        self.folder = project.path / ".gate" / "history"
        self._serve = serve

    def start(self, replies=None, cases=None, **settings):
        """A case passes where its reply is "ok"."""
        replies = replies or {"hours": "ok", "refund": "ok"}
        return self.project.commit(in_repo(cases or suite(*replies), replies, **settings))

    def start_proxied(self, replies=None, **settings):
        """Here the replies are system prompts, which a scripted model repeats unless `self.answer` is set."""
        self.answer = None
        self.model = provider(lambda seen: self.answer or seen.system)
        self.project.env |= provider_env(self._serve(self.model))
        replies = replies or {"hours": "ok", "refund": "ok"}
        self.agent = config()["gate.yaml"]["agent"] | {"proxy": True}
        files = in_repo(suite(*replies), replies, agent=self.agent, **settings)
        return self.project.commit(files | {"agent/bot.py": PROXIED})

    def update(self, *arguments, code=0, **options):
        result = self.project.run("update", *arguments, command="history", **options)
        assert result.code == code, result
        return result

    def gate(self, files, *arguments, **options):
        """Opens a pull request with these files, runs it, and goes back to main."""
        self.project.pull_request(files)
        result = self.project.run("--base", "main", "--all", *arguments, **options)
        self.project.git("checkout", "-q", "main")
        return result

    def shown(self, *arguments, **options):
        result = self.project.gate("history", "show", "--json", *arguments, **options)
        assert result.code == 0, result
        return {case["name"]: case for case in json.loads(result.stdout)}

    def tallies(self, *arguments, **options):
        return {name: (case["passed"], case["trials"]) for name, case in self.shown(*arguments, **options).items()}

    @property
    def outcomes_file(self):
        [file] = self.folder.glob("*/outcomes.jsonl")
        return file

    def files(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    @staticmethod
    def known(result):
        """For each case of a run: how many outcomes its history had, and whether that was current."""
        subjects = json.loads(result.text("plan.json"))["subjects"]
        return {it["id"].partition("::")[2]: (len(it["history"]), it["history_is_current"]) for it in subjects}

    @staticmethod
    def played(*results):
        """How many live trials of main each case had in these runs."""
        trials = [it for result in results for it in result.trials if it["side"] == "baseline" and not it["retried"]]
        names = [it["case_id"].partition("::")[2] for it in trials if it["purpose"] in ("first", "confirm")]
        return {name: names.count(name) for name in names}


@pytest.fixture
def main(project, serve):
    return Main(project, serve)
