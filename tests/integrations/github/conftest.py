import pytest

from tests.support.github import FILES, GitHub, Job


@pytest.fixture
def github(serve):
    return GitHub(serve)


@pytest.fixture
def job(project, github):
    project.commit(FILES)
    return Job(project, github)
