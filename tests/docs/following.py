"""Follows a page as its reader would."""

import re
import subprocess

from tests.docs.pages import ROOT, blocks
from tests.support.project import clean_env


def follow(project, page):
    """Saves each case file and types each shell line, in order. A line exits with 0, unless it ends in `# exit N`."""
    typed = []
    for block in blocks(ROOT / page):
        if block.file and block.file.startswith("cases/"):
            project.write({block.file: block.text})
        typed += (_type(project, line) for line in block.text.splitlines() if block.language == "sh")
    assert typed, f"{page} has no shell block"
    return typed


def _type(project, line):
    env, said = clean_env(project.env), "When do you open?\n"
    done = subprocess.run(["sh", "-c", line], cwd=project.path, env=env, input=said, capture_output=True, text=True)
    stated = re.search(r"# exit (\d+)$", line)
    assert done.returncode == (int(stated[1]) if stated else 0), f"{line}\n{done.stdout}{done.stderr}"
    return done
