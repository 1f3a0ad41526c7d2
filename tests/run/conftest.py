import contextlib

import pytest

from tests.run.project import Project


@pytest.fixture
def project(real_queue, tmp_path):
    with contextlib.closing(Project(real_queue, tmp_path)) as made:
        yield made
