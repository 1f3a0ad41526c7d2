"""The manual's examples of running agents, as printed, with stand-ins for outside programs."""

import shutil
import subprocess
import sys

import pytest

from tests.harness import ROOT
from tests.manual import Page
from tests.run.test_recipes import RECIPES

pytestmark = pytest.mark.skipif(not shutil.which("jq"), reason="the recipes use jq")


def example(page, containing, language="sh"):
    [found] = (each for each in Page(f"docs/{page}.md").blocks(language) if containing in each)
    return found


def type_in(project, lines, folder="."):
    options = {"cwd": project.folder / folder, "env": project.shell.env, "timeout": 120}
    done = subprocess.run(["sh", "-ec", lines], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def done(project):
    return sorted(each.ticket for each in project.events())


@pytest.fixture
def repo(project):
    """A git repository with one ticket in the queue, and another in its backlog."""
    project.script("", "bin/make")
    project.shell.env["PATH"] = f"{project.folder / 'bin'}:{project.shell.env['PATH']}"
    project.script("", "my repo/agent.sh")
    shutil.copytree(RECIPES, project.folder / "my repo" / "recipes")
    set_up = """git init -b main; git config user.name test; git config user.email t@example.invalid
        git commit --allow-empty -m Start; mkdir .beads
        echo '{"id": "2", "title": "Two", "status": "open"}' > .beads/issues.jsonl"""
    type_in(project, set_up, "my repo")
    project.queue.add("1")
    return lambda lines: type_in(project, lines, "my repo")


@pytest.mark.parametrize(
    ("page", "containing", "finished"),
    [
        ("running", "--until-empty", ["1"]),
        ("recipes", "shell-loop", ["1"]),
    ],
)
def test_a_printed_run_works_its_tickets(project, repo, page, containing, finished):
    repo(example(page, containing))
    assert done(project) == finished


def test_the_printed_lines_for_an_agents_shell(project, repo):
    repo("warp prime >> AGENTS.md")
    assert "warp next" in (project.folder / "my repo" / "AGENTS.md").read_text()

    project.queue.add("warp-12")
    project.queue.claim("warp-12", by="sub-1")
    # The agent ends, and is left uncollected, so that there is a process to watch however late.
    with subprocess.Popen(["true"]) as agent:
        said = repo(f"AGENT_PID={agent.pid}\n{example('mcp', '--while-pid')}wait $!")
    assert said == "warp-12: the process has ended.\n"


def test_the_printed_fleet_works_the_example_backlog(embedded, tmp_path):
    lines = example("fleet-runtime", "warp fleet run").replace("/tmp/fleet", f"{tmp_path}/fleet")
    variables = {"EXAMPLE_PAUSE": "0"}
    said = embedded.run("-ec", lines, program="/bin/sh", cwd=ROOT, env=variables).stdout
    assert "11 done, 0 failed" in said


def test_the_printed_host_program_works_the_tickets_of_its_agents(project):
    shutil.copytree(ROOT / "examples" / "fleet" / "agents", project.folder / "agents")
    for label in ("code", "docs", "other"):
        project.queue.add(label, labels=label)
    program = example("fleet-runtime", "Supervisor(", "python")
    project.shell.run("-c", program, program=sys.executable, env={"EXAMPLE_PAUSE": "0"})
    assert done(project) == ["code", "docs"]
    assert project.lines("wt/1/site.cache") == ["docs"]
