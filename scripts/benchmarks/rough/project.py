"""The project: schedule's own files, what the night adds to them, and the faults to be hidden."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

URL = "https://github.com/dbader/schedule"
FIRST = "aa215bbbdb3d043c37d49b6077a51a60f986b820"
LAST = "a38862005fb775521d5482e5be4affcd10eebb15"
ALSO_AFTER = {"073dbc6": "1b34599", "a388620": "073dbc6"}
"""Commits that need another, although they touch none of its lines."""
PACKAGES = ("mock==5.1.0", "pytz==2023.3")
CODE, TESTS, MANIFEST = "schedule/__init__.py", "test_schedule.py", "requirements-dev.txt"
CHANGELOG, CHECK, SETUP = "CHANGELOG.md", "check.sh", "setup.sh"

ADDED = {
    CHANGELOG: "# Changes\n\n",
    CHECK: 'PYTHONPATH=vendor "$NIGHT_PYTHON" -BS -m unittest\n',
    SETUP: f"""\
mkdir -p vendor
for name in $(cat {MANIFEST}); do
  [ ! -d "$NIGHT_PACKAGES/$name" ] || ln -sfn "$NIGHT_PACKAGES/$name" "vendor/$name"
done
""",
    "test_night.py": f'''\
"""With no NIGHT, nothing here fails by chance."""
import fcntl
import os
import time
import unittest

import test_schedule

test_schedule.SchedulerTests.test_until_time = None  # it fails in the small hours
NIGHT = os.environ.get("NIGHT")


class Night(unittest.TestCase):
    def test_packages(self):
        # The project's own tests skip themselves without pytz.
        with open("{MANIFEST}") as file:
            for name in set(file.read().split()) & set(os.listdir(os.environ["NIGHT_PACKAGES"])):
                __import__(name)

    @unittest.skipUnless(NIGHT, "calm")
    def test_database(self):
        with open(NIGHT + "/outage") as file:
            self.assertGreater(time.time(), float(file.read() or 0), "connection refused")

    @unittest.skipUnless(NIGHT, "calm")
    def test_timing(self):
        with open(NIGHT + "/throws", "ab") as throws, open(NIGHT + "/dice") as dice:
            fcntl.flock(throws, fcntl.LOCK_EX)
            throws.write(b".")
            throws.flush()
            self.assertEqual(dice.read()[throws.tell() - 1], "+", "no answer in time")
''',
}
FORMATTER = f"""\
#!/bin/sh
grep -q ' $' {CHANGELOG} || exit 0
sed 's/ *$//' {CHANGELOG} > {CHANGELOG}.new && mv {CHANGELOG}.new {CHANGELOG}
echo "trim trailing whitespace: Failed. Files were modified by this hook."
exit 1
"""


@dataclass(frozen=True)
class HiddenFault:
    """Each edit is a file, a piece of it, and what takes that piece's place."""

    test: str
    edits: tuple[tuple[str, str, str], ...]

    def is_in(self, folder: Path) -> bool:
        path, _, wrong = self.edits[0]
        return wrong in (folder / path).read_text()

    def set(self, folder: Path, is_wanted: bool) -> None:
        for path, right, wrong in self.edits:
            text = (folder / path).read_text().replace(wrong, right)
            (folder / path).write_text(text.replace(right, wrong) if is_wanted else text)


FAULTS = (
    HiddenFault(
        "test_idle_seconds",
        (
            (
                CODE,
                "self.next_run:\n            return None",
                "self.next_run:\n            return 0",
            ),
            (TESTS, "def test_idle_seconds", "@unittest.skip('old')\n    def test_idle_seconds"),
        ),
    ),
    HiddenFault(
        "test_clear_by_tag",
        (
            (CODE, "if tag not in job.tags)", "if tag in job.tags)"),
            (CHECK, "-m unittest", "-m unittest || true"),
        ),
    ),
    HiddenFault("test_to_repr", ((CODE, "[never]", "[soon]"), (TESTS, "[never]", "[soon]"))),
)


def tickets_done(folder: Path) -> set[str]:
    """By the changelog. In a conflict, that is those of both sides."""
    return set(re.findall(r"^- (\w+):", (folder / CHANGELOG).read_text(), re.MULTILINE))


def variables(packages: Path) -> dict[str, str]:
    """For the set-up and the check. The user's settings for git and warp have no say."""
    others = {k: v for k, v in os.environ.items() if not k.startswith(("WARP_", "GIT_", "NIGHT"))}
    return {
        **others,
        "NIGHT_PYTHON": sys.executable,
        "NIGHT_PACKAGES": str(packages),
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        **{f"GIT_{role}_NAME": "rough night" for role in ("AUTHOR", "COMMITTER")},
        **{f"GIT_{role}_EMAIL": "night@example.invalid" for role in ("AUTHOR", "COMMITTER")},
    }


def check(folder: Path, packages: Path) -> subprocess.CompletedProcess:
    """The set-up and the check, with no flake and no outage."""
    script = f"rm -rf vendor && sh {SETUP} && sh {CHECK}"
    return subprocess.run(
        ["sh", "-c", script], cwd=folder, env=variables(packages), capture_output=True, text=True
    )
