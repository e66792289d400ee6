"""`pytest --gate`. pytest imports this module in every session, so it only adds the options."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("gate")
    group.addoption(
        "--gate",
        nargs="?",
        const="",
        metavar="CONFIG",
        help="Play gate's cases in one run, and show each as a test. CONFIG is a gate.yaml or its folder.",
    )
    group.addoption("--gate-base", metavar="REF", help="Compare with the commit where HEAD left this branch.")
    group.addoption("--gate-out", metavar="DIR", help="The folder for gate's reports. Default: .gate/runs/ID.")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("gate") is not None:
        from gate.pytest_plugin.session import GateSession

        config.pluginmanager.register(GateSession(config), "gate-session")
    elif config.getoption("gate_base") or config.getoption("gate_out"):
        raise pytest.UsageError("--gate-base and --gate-out need --gate")
