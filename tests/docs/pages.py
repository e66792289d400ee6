"""The README and the docs, taken apart into fenced blocks, code spans, links and headings."""

import re
from dataclasses import dataclass

from tests.support.project import ROOT

MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = [*MANUAL, *sorted(ROOT.glob("examples/*/README.md"))]
_FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_SPAN = re.compile(r"`([^`]+)`")


@dataclass
class Block:
    place: str
    language: str
    text: str

    @property
    def file(self):
        """The file that a first line such as `# cases/refund.yaml` names."""
        named = re.match(r"# ([\w./-]+\.\w+)\n", self.text)
        return named and named[1]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    text = page.read_text()
    return [
        Block(f"{name_of(page)}:{len(text[: found.end(1)].splitlines())}", *found.groups())
        for found in _FENCED.finditer(text)
    ]


def prose(page):
    return _FENCED.sub("", page.read_text())


def command_lines(page, program):
    """What follows the program's name, wherever a code span, a shell block or a shown prompt calls it."""
    lines = [" ".join(span.split()) for span in _SPAN.findall(prose(page))]
    for block in blocks(page):
        shown = re.findall(r"(?:^\$|replay:) (.*)", block.text, re.MULTILINE)
        lines += block.text.splitlines() if block.language == "sh" else shown
    call = re.compile(rf"(?:^|&& |\| )(?:\w+=\S+ )*{program} (.+?)(?= +(?:&&|[|>#]) |$)")
    return [arguments for line in lines for arguments in call.findall(line)]


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", _SPAN.sub("", prose(page)))
    return [target for target in targets if not re.match(r"\w+:", target)]


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return {f"{slug}-{slugs[:at].count(slug)}" if slug in slugs[:at] else slug for at, slug in enumerate(slugs)}
