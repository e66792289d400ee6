"""The composite action under act, with a real Gitea and act's cache server. The scenarios are in isolated.py."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.real.action import tools


@pytest.mark.timeout(1800)
@pytest.mark.skipif(os.geteuid() != 0, reason="a network namespace needs root")
def test_act_and_gitea_in_a_network_of_their_own():
    """act opens a socket toward a public resolver as it starts, so it gets a network with loopback and nothing else."""
    tools.debian_packages(ip="iproute2", unshare="util-linux", npm="npm")
    tools.act_and_gitea()
    tools.wheels()
    tools.cache_library()
    scenario = [sys.executable, "-m", "pytest", "-q", "-s", Path(__file__).with_name("isolated.py")]
    done = subprocess.run(["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *scenario])

    assert done.returncode == 0
