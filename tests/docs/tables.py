"""The parts of the reference that are made from the code. `make docs` writes them into the pages.

In a page, each stands between the lines `<!-- table: NAME -->` and `<!-- end -->`.
"""

import re

import typer
import yaml

from gate.cli.main import COMMANDS, load_command
from gate.config.models import ModelSettings
from gate.config.settings import Settings
from gate.config.validation import Model
from tests.docs.pages import PAGES, ROOT

_MARKED = re.compile(r"(<!-- table: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
_SMALL_BLOCKS = ("hooks", "history", "rasa")  # listed with the top-level keys


def parameters_of(command):
    app = typer.Typer(add_completion=False)
    app.command()(load_command(command, shell=None))
    return typer.main.get_command(app).params


def _table(header, rows):
    lines = [header, *rows]
    shown = ["| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines]
    return "".join([shown[0], "|---" * len(header) + "|\n", *shown[1:]])


def _options(command):
    return [it for it in parameters_of(command) if it.opts[0].startswith("-") and it.opts[0] != "--config"]


def _commands():
    flags = {name: " ".join(f"`{option.opts[0]}`" for option in _options(name)) for name in COMMANDS}
    flags["run"] = "[Below](#gate-run)"
    rows = [(f"`gate {name}`", summary, flags[name]) for name, (_, summary) in COMMANDS.items()]
    return _table(("Command", "Job", "Options"), rows)


def _run_options():
    return _table(
        ("Option", "Meaning"), [(", ".join(f"`{flag}`" for flag in it.opts), it.help) for it in _options("run")]
    )


def _block(name):
    kind = Settings.model_fields[name].annotation
    return kind if isinstance(kind, type) and issubclass(kind, Model) else None


def _key_rows(model, prefix=""):
    for key, field in model.model_fields.items():
        if model is Settings and (block := _block(key)):
            yield from _key_rows(block, f"{key}.") if key in _SMALL_BLOCKS else ()
            continue
        default = None if field.is_required() else field.get_default(call_default_factory=True)
        written = yaml.safe_dump([default], default_flow_style=True).strip()[1:-1]
        has_default = default or default == 0
        yield f"`{prefix}{key}`", field.description + (f" Default: `{written}`." if has_default else "")


def _action(part):
    specs = yaml.safe_load((ROOT / "action.yml").read_text())[part]
    defaults = {name: f" Default: `{spec['default']}`." for name, spec in specs.items() if "default" in spec}
    rows = [(f"`{name}`", spec["description"] + defaults.get(name, "")) for name, spec in specs.items()]
    return _table((part[:-1].title(), "Meaning"), rows)


def table(name):
    if name in ("inputs", "outputs"):
        return _action(name)
    if name in ("commands", "run-options"):
        return _commands() if name == "commands" else _run_options()
    model = {"settings": Settings, "model": ModelSettings}.get(name) or _block(name)
    return _table(("Key", "Meaning"), _key_rows(model))


def with_current_tables(text):
    return _MARKED.sub(lambda found: found[1] + table(found[2]) + found[3], text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(with_current_tables(page.read_text()))
