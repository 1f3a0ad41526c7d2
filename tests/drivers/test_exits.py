"""A program shares its stderr with its MCP servers."""

import pytest

from dispatcher.run.agents.program import trouble_of_exit
from dispatcher.run.agents.trouble import Cause
from dispatcher.run.process.command import Exit

STDERR = "ERROR mcp server `tracker`: 401 Unauthorized\n"


@pytest.mark.parametrize("status", [-9, 137])
def test_a_killed_program_has_no_bad_account(transcript, status):
    assert trouble_of_exit(Exit(status, STDERR), transcript).cause is Cause.KILLED


def test_nor_has_one_that_the_model_has_answered(transcript):
    assert trouble_of_exit(Exit(1, STDERR), transcript).cause is Cause.ACCOUNT
    transcript.turn(1000, 0)
    assert trouble_of_exit(Exit(1, STDERR), transcript).cause is Cause.OTHER
