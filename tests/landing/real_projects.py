"""Lands a plan on small projects with their real tools, and tries each commit in a fresh clone.

In each, one ticket adds a dependency, one drops a needed one, one breaks the code, and three are
good. The tools must be on PATH. The dependencies are local, and build backends are fetched.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from tests.landing.checkout import ISOLATED, Checkout

GOOD, BAD = ["add", "one", "two", "three"], ["drop", "break"]
WARP = str(Path(sys.executable).with_name("warp"))
# Side by side, `add` and `drop` would be in conflict in the lock file.
TICKETS = ("one", "add", "drop --after add", "break", "two", "three")
PLAN = "; ".join(f"{WARP} add --id {ticket.split()[0]} {ticket}" for ticket in TICKETS)
REQUIRE = r'sed -i "s|^dependencies = .|&\"{} @ file://{}\",|" pyproject.toml'
# `poetry add` would write paths that hold for one checkout only.
VENDOR = """cp $PACKAGES/{0}-*.whl .; echo '{0}.path = "{0}-1-py3-none-any.whl"' >> pyproject.toml
    poetry lock -q"""
BACKENDS = {
    "setuptools": ("setuptools", "setuptools.build_meta"),
    "flit": ("flit_core", "flit_core.buildapi"),
    "hatch": ("hatchling", "hatchling.build"),
    "poetry": ("poetry-core", "poetry.core.masonry.api"),
}


@dataclass
class Project:
    """Scripts have the dependencies in $PACKAGES. `shell` makes a developer's shell ready."""

    files: dict[str, str]
    shell: str
    setup: str | None
    verify: str
    edits: dict[str, str]
    variables: dict[str, str] = field(default_factory=dict)


def python(packages, backend, code, environment, tool="pip"):
    for name in ("base", "pad"):
        with zipfile.ZipFile(packages / f"{name}-1-py3-none-any.whl", "w") as wheel:
            info = f"{name}-1.dist-info"
            wheel.writestr(f"{name}.py", "")
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
            tags = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
            wheel.writestr(f"{info}/WHEEL", tags)
            wheel.writestr(f"{info}/RECORD", "")
    requires, module = BACKENDS[backend]
    base, pad = (f"$PACKAGES/{name}-1-py3-none-any.whl" for name in ("base", "pad"))
    setup, add_base, add_pad, drop = {
        "pip": (
            "pip install -q -e .",
            REQUIRE.format("base", base),
            f"{REQUIRE.format('pad', pad)}; pip install -q {pad}",
            """sed -i 's/"base @[^"]*",//' pyproject.toml""",
        ),
        "uv": ("uv sync -q", f"uv add -q {base}", f"uv add -q {pad}", "uv remove -q base"),
        "poetry": (
            "poetry install -q",
            f"echo '[tool.poetry.dependencies]' >> pyproject.toml; {VENDOR.format('base')}",
            f"{VENDOR.format('pad')}; poetry install -q",
            "sed -i /^base/d pyproject.toml; poetry lock -q",
        ),
    }[tool]
    make = "uv venv -q" if tool == "uv" else "python3 -m venv"
    source = f"{code}till/__init__.py"
    return Project(
        files={
            "pyproject.toml": f'[build-system]\nrequires = ["{requires}"]\n'
            f'build-backend = "{module}"\n[project]\nname = "till"\nversion = "1"\n'
            'description = "A till"\nrequires-python = ">=3.9"\ndependencies = []\n'
            '[project.scripts]\ntill = "till:check"\n'
            "[tool.hatch.metadata]\nallow-direct-references = true\n",
            source: "import base\ndef check():\n    assert 1 + 2 == 3\n",
            ".gitignore": ".venv\n__pycache__\n*.egg-info\n",
        },
        shell=f"{make} {environment}; . {environment}/bin/activate; {setup}",
        setup=setup,
        verify="till",  # a console script, whose first line names its environment's Python
        edits={
            "start": add_base,
            "add": f"{add_pad}; sed -i '1i import pad' {source}",
            "drop": drop,
            "break": f"sed -i 's/1 + 2/1 - 2/' {source}",
        },
    )


def requirements(packages):
    """The project is not installed, and its dependencies are found by name."""
    project = python(packages, "setuptools", "", ".venv")
    del project.files["pyproject.toml"]
    project.files["requirements.txt"] = "# What the till needs\n"
    project.setup = "pip install -q --no-index --find-links $PACKAGES -r requirements.txt"
    project.shell = f"python3 -m venv .venv; . .venv/bin/activate; {project.setup}"
    project.verify = "python -c 'import till; till.check()'"
    project.edits |= {
        "start": "echo base==1 >> requirements.txt",
        "add": "echo pad >> requirements.txt; sed -i '1i import pad' till/__init__.py",
        "drop": "sed -i /base/d requirements.txt",
    }
    return project


def npm(packages):
    for name in ("base", "pad"):
        (folder := packages / name).mkdir()
        (folder / "package.json").write_text(json.dumps({"name": name, "version": "1.0.0"}))
        (folder / "index.js").touch()
        subprocess.run(["npm", "pack", "-s"], cwd=folder, check=True, capture_output=True)
    return Project(
        files={
            "package.json": '{"name": "till", "scripts": {"test": "node test.js"}}',
            "till.js": 'require("base");\nexports.total = 1 + 2;\n',
            "test.js": 'require("assert").equal(require("./till").total, 3);\n',
            ".gitignore": "node_modules\n",
        },
        shell="true",
        setup="npm ci -s",
        verify="npm test -s",
        edits={
            "start": "cp $PACKAGES/base/*.tgz .; npm i -s ./base*.tgz",
            "add": "cp $PACKAGES/pad/*.tgz .; npm i -s ./pad*.tgz; "
            """sed -i '1i require("pad");' till.js""",
            "drop": "npm uninstall -s --package-lock-only base",
            "break": "sed -i 's/1 + 2/1 - 2/' till.js",
        },
        variables={"npm_config_audit": "false", "npm_config_fund": "false"},
    )


def cargo(packages):
    require = r'echo "{0} = {{ path = \"$PACKAGES/{0}\" }}" >> Cargo.toml'
    manifest = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n[dependencies]\n'
    for name in ("base", "pad"):
        (packages / name / "src").mkdir(parents=True)
        (packages / name / "Cargo.toml").write_text(manifest.format(name))
        (packages / name / "src/lib.rs").touch()
    return Project(
        files={
            "Cargo.toml": manifest.format("till"),
            "src/lib.rs": "pub use base;\n#[test]\nfn total() { assert_eq!(1 + 2, 3) }\n",
        },
        shell='export CARGO_TARGET_DIR="$PWD-target"',
        setup=None,
        verify="cargo test -q --lib --locked",
        edits={
            "start": f"{require.format('base')}; cargo check -q",
            "add": f"{require.format('pad')}; sed -i '1i pub use pad;' src/lib.rs; cargo check",
            "drop": "cargo remove -q base",
            "break": "sed -i 's/1 + 2/1 - 2/' src/lib.rs",
        },
        variables={"CARGO_NET_OFFLINE": "true"},
    )


PROJECTS = {
    "pip": lambda packages: python(packages, "setuptools", "src/", ".venv"),
    "uv": lambda packages: python(packages, "hatch", "src/", ".venv", "uv"),
    "npm": npm,
    "cargo": cargo,
    "pip-flat": lambda packages: python(packages, "setuptools", "", "$PWD-venv"),
    "requirements": requirements,
    "flit": lambda packages: python(packages, "flit", "src/", "$PWD-venv"),
    "hatch": lambda packages: python(packages, "hatch", "", ".venv"),
    "poetry": lambda packages: python(packages, "poetry", "", ".venv", "poetry"),
}


def night(name, folder, flags):
    """What went wrong."""
    (packages := folder / "packages").mkdir()
    project = PROJECTS[name](packages)
    repo = Checkout.create(folder / "repo", project.files)
    places = {"PACKAGES": packages, "XDG_STATE_HOME": folder / "state", "WARP_DIR": folder / "warp"}
    inherited = {key: text for key, text in os.environ.items() if not key.startswith("WARP_")}
    variables = inherited | ISOLATED | project.variables | places

    def shell(script, where, *words):
        command = ["bash", "-ec", script, "shell", *words]
        return subprocess.run(command, cwd=where, env=variables, capture_output=True, text=True)

    edits = "".join(f"{ticket}) {script};;\n" for ticket, script in project.edits.items())
    agent = f'case $WARP_TICKET in\n{edits}*) echo > "$WARP_TICKET.txt";;\nesac'
    run = [WARP, "run", "--until-empty", "--jobs", "2", "--land", "night", "--repairs", "0"]
    run += ["--verify", project.verify, *(["--setup", project.setup] if project.setup else [])]
    run += ["--sandbox-read", str(packages)]
    listing = (
        '[ -z "$VIRTUAL_ENV" ] || find "$VIRTUAL_ENV" -type f ! -name "*.pyc" -exec cksum {} +'
    )
    day = f"""{project.shell}; {project.edits["start"]}; {project.setup or ":"}; {project.verify}
        git add -A
        git commit -qm 'Use base'; {WARP} init; {WARP} config set max-attempts 1
        {PLAN}
        ({listing}) > ../before; "$@" || :; ({listing}) > ../after"""
    try:
        ran = shell(day, repo.folder, *run, *flags, "--", "sh", "-ec", agent)
        (folder / "output").write_text(ran.stdout + ran.stderr)
        if ran.returncode or not repo.git("branch", "--list", "night"):
            return [f"the run did not start:\n{ran.stdout}{ran.stderr}"]
        shown = {it: shell(f"{WARP} show {it} --json", repo.folder).stdout for it in GOOD + BAD}
    finally:
        shell(f"{WARP} stop", repo.folder)

    faults = [] if sorted(repo.landed()) == sorted(GOOD) else [f"landed: {repo.landed()}"]
    for ticket, text in shown.items():
        attempts = json.loads(text)["attempts"]
        if ticket in GOOD and len(attempts) != 1:
            faults.append(f"{ticket} took {len(attempts)} attempts")
        if ticket in BAD and not (attempts and attempts[0]["reason"].startswith("--verify")):
            faults.append(f"{ticket} was not refused by its check")
    if (folder / "before").read_text() != (folder / "after").read_text():
        faults.append("the user's environment was changed")
    for commit in repo.git("rev-list", "main..night").split():
        clone = repo.clone(folder / commit[:8])
        clone.git("checkout", "-q", commit)
        check = shell(f"{project.shell}; {project.setup or ':'}; {project.verify}", clone.folder)
        if check.returncode:
            faults.append(f"{commit[:8]} fails in a fresh clone:\n{check.stdout}{check.stderr}")
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `warp run`.")
    parser.add_argument("--only", action="append", choices=PROJECTS)
    parser.add_argument("--keep", action="store_true", help="leave the projects' folders")
    options, flags = parser.parse_known_args()
    status = 0
    for name in options.only or PROJECTS:
        with tempfile.TemporaryDirectory(prefix=f"warp-{name}-") as temporary:
            folder = Path(tempfile.mkdtemp(prefix=f"warp-{name}-") if options.keep else temporary)
            faults = night(name, folder.resolve(), flags)
        print(
            f"{name}: {'; '.join(faults) or 'as it should be'}",
            *[folder] * options.keep,
            flush=True,
        )
        status |= bool(faults)
    return status


if __name__ == "__main__":
    sys.exit(main())
