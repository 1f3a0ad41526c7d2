"""The demo's project: a repository made from nothing, and the changes that its plan calls for."""

import ast
import os
import re
import shlex
import sys
from pathlib import Path

import msgspec
from msgspec import Struct

from dispatcher.git.program import Git

PLAN = "plan.md"
VERIFY = f"{shlex.quote(sys.executable)} -BSE -m unittest"
GIT_SETTINGS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_NAME": "warp demo" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "demo@example.invalid" for role in ("AUTHOR", "COMMITTER")},
}
"""The user's hooks, signing and identity, or lack of one, have no say in this repository."""

_HERE = Path(__file__).parent
_SETTINGS = "settings.py"
_FIRST_TEST = """\
import unittest

from settings import SETTINGS


class Settings(unittest.TestCase):
    def test_settings(self):
        assert all(value > 0 for value in SETTINGS.values())
"""
_TEST = """\
import unittest

from {module} import *


class Test(unittest.TestCase):
    def test_{module}(self):
        {test}
"""


class Change(Struct, frozen=True, forbid_unknown_fields=True):
    """What one ticket takes. `mistake` is a piece of its code, and what a first try has instead."""

    code: str
    test: str
    setting: dict[str, int] = {}
    mistake: tuple[str, str] | None = None

    @property
    def first_try(self) -> str:
        return self.code.replace(*self.mistake) if self.mistake else self.code

    def write(self, module: Path, code: str) -> None:
        module.write_text(code)
        tests = module.with_stem(f"test_{module.stem}")
        tests.write_text(_TEST.format(module=module.stem, test=self.test))
        self._merge_settings(module.parent)

    def _merge_settings(self, directory: Path) -> None:
        """After a conflict the file has the line twice, between markers."""
        path, settings = directory / _SETTINGS, dict[str, int]()
        for side in re.findall("^SETTINGS = (.*)", path.read_text(), re.MULTILINE):
            settings |= ast.literal_eval(side)
        path.write_text(f"SETTINGS = {settings | self.setting}\n")


def module_for(title: str, directory: Path) -> Path:
    return directory / f"{title.lower().replace(' ', '_')}.py"


def plan() -> str:
    return (_HERE / PLAN).read_text()


def changes() -> dict[str, Change]:
    """By the title of their ticket."""
    return msgspec.toml.decode((_HERE / "changes.toml").read_bytes(), type=dict[str, Change])


def create(directory: Path) -> None:
    """With the plan and one passing test, in one commit."""
    directory.mkdir()
    (directory / PLAN).write_text(plan())
    (directory / _SETTINGS).write_text("SETTINGS = {}\n")
    (directory / "test_settings.py").write_text(_FIRST_TEST)
    for words in (("init", "-b", "main"), ("add", "."), ("commit", "-m", "Plan the library")):
        Git(directory)(*words)
