"""Tests of the real agent programs against the stand-in. Only scripts/test-agents runs them."""

import pytest

pytest.register_assert_rewrite("tests.programs.project", "tests.programs.worlds")
