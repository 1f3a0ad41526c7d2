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

FLAKE = "DEMO_FLAKE"
"""The variable that names a file of worktrees. The first check in one of those fails by chance."""

_HERE = Path(__file__).parent
_SETTINGS = "settings.py"
_SETTINGS_TEST = """\
import unittest

from settings import SETTINGS


class Settings(unittest.TestCase):
    def test_settings(self):
        assert all(value > 0 for value in SETTINGS.values())
"""
_MONEY = """\
def in_dollars(cents):
    return f"${cents // 100}.{cents % 100:02}"
"""
_FLAKY_TEST = f"""\
import os
import unittest


class Mail(unittest.TestCase):
    def test_the_mail_server_answers(self):
        unlucky = os.environ["{FLAKE}"]
        if os.path.exists(unlucky):
            with open(unlucky) as worktrees:
                is_unlucky = os.getcwd() in worktrees.read().splitlines()
            if is_unlucky:
                os.remove(unlucky)
                self.fail("no answer in time")
"""
_TEST = """\
import unittest

from {module} import *


class Test(unittest.TestCase):
    def test_{module}(self):
        {test}
"""


class Change(Struct, frozen=True, forbid_unknown_fields=True):
    """What one ticket takes. `mistake` is a piece of its code, and what a first try has instead.
    `hides` is the same for pieces of the project's other files."""

    code: str
    test: str
    setting: dict[str, int] = {}
    mistake: tuple[str, str] | None = None
    hides: dict[str, tuple[str, str]] = {}

    @property
    def first_try(self) -> str:
        return self.code.replace(*self.mistake) if self.mistake else self.code

    def write(self, module: Path, code: str) -> None:
        module.write_text(code)
        tests = module.with_stem(f"test_{module.stem}")
        tests.write_text(_TEST.format(module=module.stem, test=self.test))
        self._merge_settings(module.parent)

    def hide_a_fault(self, directory: Path) -> None:
        for name, (right, wrong) in self.hides.items():
            (directory / name).write_text((directory / name).read_text().replace(right, wrong))

    def undo_the_hiding(self, directory: Path) -> None:
        for name, (right, wrong) in self.hides.items():
            (directory / name).write_text((directory / name).read_text().replace(wrong, right))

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
    """With the plan and a few passing tests, in one commit."""
    directory.mkdir()
    (directory / PLAN).write_text(plan())
    (directory / _SETTINGS).write_text("SETTINGS = {}\n")
    (directory / "test_settings.py").write_text(_SETTINGS_TEST)
    (directory / "money.py").write_text(_MONEY)
    test = 'assert in_dollars(105) == "$1.05"'
    (directory / "test_money.py").write_text(_TEST.format(module="money", test=test))
    (directory / "test_mail.py").write_text(_FLAKY_TEST)
    for words in (("init", "-b", "main"), ("add", "."), ("commit", "-m", "Plan the library")):
        Git(directory)(*words)
