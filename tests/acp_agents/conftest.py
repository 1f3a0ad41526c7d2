import pytest

from tests.programs.conftest import project as bare_project  # noqa: F401
from tests.programs.conftest import provider  # noqa: F401
from tests.standin.home import add_acp_agents


@pytest.fixture
def project(bare_project):  # noqa: F811
    bare_project.environment |= add_acp_agents(bare_project.home, bare_project.provider)
    return bare_project
