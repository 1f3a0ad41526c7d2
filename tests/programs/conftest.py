import pytest

from tests.programs.project import Project
from tests.standin.provider import Provider


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def project(tmp_path, provider):
    with Project(tmp_path, provider) as project:
        yield project
        for log in sorted(project.folder.glob(".git/warp/runs/*/logs/*")):
            print(f"--- {log.name}", log.read_text()[-2000:], sep="\n")  # shown on a failure
