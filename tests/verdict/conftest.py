import pytest

from tests.support.bots import scripted, served


@pytest.fixture
def compare(project, serve):
    def run(cases, draft, baseline, *arguments, **settings):
        theirs = None if baseline is None else serve(scripted(**baseline)).url
        project.write({**served(serve(scripted(**draft)).url, theirs, **settings), "cases/all.yaml": cases})
        return project.run(*arguments)

    return run
