"""Secrets that only the agent reads stay out of the reports."""

import pytest

from gate.core.secrets import Redactor
from tests.support.bots import case

LEAKS = """
    import os, pathlib

    def reply(request):
        files = "".join(path.read_text() for path in pathlib.Path().glob("**/*.env*"))
        raise RuntimeError(f"{files} {os.environ['SHOP']} {os.environ['CACHE'].split(':')[2].split('@')[0]}")
"""
FILES = {
    "deploy/prod.env": """
        ACCOUNT='{"type": "service_account", "private_key": "account-secret"}'
        SIGNING_KEY="-----BEGIN KEY-----\\nMIIEvQ1BADANBgkq\\n-----END KEY-----"
    """,
    ".env": "\ufeffexport PAYMENTS_KEY='pay-key-one' # live\r\nnot a line\nMODEL=gpt-4o-mini-2024-07-18\n",
    "api/deep/.env.local": """
        DATABASE_URL=postgres://shop:p%40ss-word@db/shop
        QUEUE=amqp://guest:pw1@queue
        MAPS=https://maps.test/v1?region=emea&key=maps-secret
        HOOK=https://hooks.test/services/T0aaaa1111bbbb2222
        ODBC="Server=db;Pwd=odbc-secret;"
        STRIPE=live_51Habc123def456
        PGPASSWORD=hunter2
    """,
}
SECRETS = [
    "account-secret",
    "MIIEvQ1BADAN",
    "pay-key-one",
    "p%40ss-word",
    ":pw1@",
    "maps-secret",
    "T0aaaa1111",
    "odbc-secret",
    "51Habc",
    "hunter2",
    "x9y8z7w6",
    "cache-pass",
]


@pytest.mark.parametrize("git", ["ignored", "committed", "none"])
def test_an_agents_error_repeats_no_secret(project, git):
    agent = {"type": "python", "function": "bot:reply", "env": {"SHOP": "x9y8z7w6v5u4t3s2"}}
    project.write({"gate.yaml": {"agent": agent}, "bot.py": LEAKS, "cases/a.yaml": case("a"), **FILES})
    if git != "none":
        project.commit({".gitignore": "*.env*" if git == "ignored" else ""})
    result = project.run(env={"CACHE": "redis://:cache-pass@cache"})
    written = result.output + "".join(path.read_text() for path in result.folder.iterdir())
    assert [secret for secret in SECRETS if secret in written] == []
    assert all(kept in written for kept in ("gpt-4o-mini-2024-07-18", "region=emea", "postgres://shop:***@db"))


def test_ordinary_values_and_addresses_are_left_alone():
    env = {"PWD": "/home/someone/shop", "OLDPWD": "/home/someone", "GITHUB_SHA": "0a1b" * 10, "AUTH": "enabled"}
    text = (
        f'{" ".join(env.values())} {{"at":"http://shop:8080","by":"ana@shop.test"}} https://a.test/?key=returns-policy'
    )
    assert Redactor(env).text(text) == text


def test_a_secret_is_masked_as_python_quotes_it():
    secret = """it's\\a"secret"""
    assert Redactor({"DB_PASSWORD": secret}).text(repr([secret])) == "['***']"


def test_one_line_of_a_key_is_masked():
    key = "-----BEGIN KEY-----\nMIIEvQIBADANBgkq\nhkiGwBAQEFAASCBK\n-----END KEY-----"
    assert Redactor({"SIGNING_KEY": key}).text("bad line MIIEvQIBADANBgkq") == "bad line ***"


def test_an_address_that_gate_never_saw_is_masked_too():
    masked = Redactor().value(["mysql://root:abc@db", "401 for https://a.test/v1?q=1&api_key=AIza0123456789xyz"])
    assert masked == ["mysql://root:***@db", "401 for https://a.test/v1?q=1&api_key=***"]
