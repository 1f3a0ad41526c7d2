"""warp as people install it: outside the checkout, with no extras.

Nothing is downloaded. The declared dependencies, and only those, are linked in from here.
"""

import shutil
import subprocess
import sysconfig
import tomllib
import venv
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.harness import ROOT, Shell
from tests.landing.checkout import ISOLATED, Checkout

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PACKAGES = ("dispatcher", "events", "projections")


def needed(requirements):
    for requirement in map(Requirement, requirements):
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            yield (found := distribution(requirement.name))
            yield from needed(found.requires or ())


def files_under(folder):
    found = (path for package in PACKAGES for path in (folder / package).rglob("*"))
    return {p.relative_to(folder) for p in found if p.is_file() and "__pycache__" not in p.parts}


class Installation:
    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.folder = folder
        self.packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
        self.shell = Shell({"PYTHONPATH": ""}, folder, programs=folder / "bin")
        dependencies = needed(PROJECT["dependencies"])
        tops = {f.parts[0]: d.locate_file(f.parts[0]) for d in dependencies for f in d.files}
        for name in tops.keys() - {"..", "__pycache__"}:
            (self.packages / name).symlink_to(tops[name])

    def pip(self, *words):
        """pip and the build back end are borrowed for this command alone."""
        borrowed = {"PYTHONPATH": sysconfig.get_path("purelib")}
        offline = ("--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir")
        self.shell.run("-m", "pip", *words, *offline, program="python", env=borrowed)

    def install(self, source):
        self.pip("install", "--ignore-installed", "--no-compile", source)
        return self


def from_a_wheel(folder):
    installation = Installation(folder)
    installation.pip("wheel", ROOT)
    [wheel] = folder.glob("*.whl")
    return installation.install(wheel)


def from_git(folder):
    """The files as they are now, committed or not, in a repository of their own."""
    installation, repository = Installation(folder), folder / "warp.git"
    subprocess.run(["git", "init", "-q", "--bare", repository], check=True)
    git = ["git", f"--git-dir={repository}", f"--work-tree={ROOT}"]
    git += ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for words in (["add", "--all"], ["commit", "-qm", "All"]):
        subprocess.run([*git, *words], cwd=ROOT, check=True)
    return installation.install(f"git+{repository.as_uri()}")


@pytest.fixture(scope="module")
def installations(tmp_path_factory):
    with ThreadPoolExecutor() as pool:
        ways = (from_a_wheel, from_git)
        started = [pool.submit(way, tmp_path_factory.mktemp(way.__name__)) for way in ways]
    return [each.result() for each in started]


@pytest.fixture
def shell(installations):
    return installations[0].shell


def test_the_demo_runs_from_a_wheel_and_from_git(installations):
    with ThreadPoolExecutor() as pool:  # a demo mostly sleeps
        for shown in pool.map(lambda each: each.shell.run("demo").stdout, installations):
            assert "9 done" in shown
            assert "Now: 0 ready, 0 claimed, 0 parked, 0 blocked." in shown


@pytest.mark.parametrize("way", [0, 1], ids=["wheel", "git"])
def test_a_plan_lands(installations, tmp_path, way):
    plan = "id,title,blocked_by\nfirst,Write the first,\nsecond,Write the second,first\n"
    checkout = Checkout.create(tmp_path / "app", {"plan.csv": plan, "done.txt": ""})
    variables = {"PYTHONPATH": "", "XDG_STATE_HOME": str(tmp_path / "state"), **ISOLATED}
    shell = Shell(variables, checkout.folder, programs=installations[way].shell.programs)
    night = ("--backlog", "plan.csv", "--land", "night", "--verify", "test -f done.txt")
    shell.run("init")
    try:
        shell.run("run", *night, "--until-empty", "--", "sh", "-c", "echo $WARP_TICKET >>done.txt")
        assert [each["status"] for each in shell.json("list")] == ["done", "done"]
    finally:
        shell.run("stop")
    assert checkout.landed() == checkout.read("done.txt").split() == ["first", "second"]


def test_scripts_warp_installs_an_extra_only_when_it_is_used(installations, tmp_path):
    """In a copy of the scripts, with a pip that only notes what it is asked for."""
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    for name in ("pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    (programs := tmp_path / ".venv/bin").mkdir(parents=True)
    (programs / "warp").symlink_to(installations[0].shell.programs / "warp")
    for name in ("python", "pip"):
        (programs / name).write_text(f'#!/bin/bash\necho "${{@: -1}}" >>{tmp_path}/asked\n')
        (programs / name).chmod(0o700)
    shell = Shell({"PYTHONPATH": ""}, tmp_path, programs=tmp_path / "scripts")
    shell.run("--version")
    for _ in range(2):
        assert shell.run("mcp", expect=2).stdout == ""
    assert (tmp_path / "asked").read_text().split() == [str(tmp_path), f"{tmp_path}[mcp]"]


def test_every_file_and_executable_ships(installations):
    sources = files_under(ROOT)
    assert {".lua", ".lark", ".html", ".js", ".css", ".md"} <= {path.suffix for path in sources}
    for each in installations:
        assert files_under(each.packages) == sources
        assert {path.name for path in each.folder.glob("bin/warp*")} == set(PROJECT["scripts"])


def test_it_is_the_installed_copy_that_runs(installations):
    where = "import dispatcher; print(dispatcher.__file__)"
    for each in installations:
        assert each.shell.run("-c", where, program="python").stdout.startswith(str(each.packages))


def test_help_and_the_fleet_language_need_no_extra(shell):
    assert "dashboard" in shell.run("--help").stdout
    assert "--peek" in shell.run("--help", program="warp-ready").stdout
    assert "<html" in shell.run("fleet", "doc", ROOT / "examples/fleet/fleet.mty").stdout


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("web", "web"),
        ("demo --web", "web"),
        ("mcp", "mcp"),
        ("fleet lsp", "lsp"),
        ("simulate backlog.csv --plot plot.png", "plot"),
    ],
)
def test_a_command_that_needs_an_extra_names_it(shell, command, extra):
    assert extra in PROJECT["optional-dependencies"]
    assert f"[{extra}]'" in shell.run(*command.split(), expect=2).stderr
