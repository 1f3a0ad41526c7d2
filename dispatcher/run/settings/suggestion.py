"""A warp.toml to start from, going by a project's own files. Nothing here is run."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct


class Sign(Struct, frozen=True):
    """A file, and text in it, that tell how a project is tested or set up."""

    file: str
    holds: str = ""
    verify: str = ""
    setup: str = ""


_NPM_TEST = r'"test"\s*:\s*"(?!echo \\"Error: no test)'
_VENV = "python3 -m venv .venv && .venv/bin/pip install -q"
# The first that gives a test command decides that, and likewise for the set-up.
_SIGNS = (
    Sign("Makefile", r"(?m)^test\s*:", "make test"),
    Sign("Makefile", r"(?m)^check\s*:", "make check"),
    Sign("justfile", r"(?m)^test\b.*:", "just test"),
    Sign("pnpm-lock.yaml", "", "pnpm test", "pnpm install --frozen-lockfile"),
    Sign("yarn.lock", "__metadata", "yarn test", "yarn install --immutable"),
    Sign("yarn.lock", "", "yarn test", "yarn install --frozen-lockfile"),
    Sign("bun.lock*", "", "bun run test", "bun install --frozen-lockfile"),
    Sign("uv.lock", 'name = "pytest"', "uv run pytest", "uv sync --all-extras"),
    Sign("uv.lock", "", "uv run python -m unittest", "uv sync --all-extras"),
    Sign("poetry.lock", "", "poetry run pytest", "poetry install"),
    Sign("pdm.lock", "", "pdm run pytest", "pdm install"),
    Sign("Cargo.toml", "", "cargo test"),
    Sign("go.mod", "", "go test ./..."),
    Sign("gradlew", "", "./gradlew test"),
    Sign("build.gradle*", "", "gradle test"),
    Sign("mvnw", "", "./mvnw -q test"),
    Sign("pom.xml", "", "mvn -q test"),
    Sign("Gemfile", "rspec", "bundle exec rspec", "bundle install"),
    Sign("Gemfile", "", "bundle exec rake test", "bundle install"),
    Sign("*.sln*", "", "dotnet test"),
    Sign("*.csproj", "", "dotnet test"),
    *(
        Sign(file, holds, ".venv/bin/python -m pytest", f"{_VENV} pytest {what}")
        for file, holds, what in (
            ("pyproject.toml", r"(?ms)^\[project.optional-dep[^[]*(\[.*?)?^dev =", "-e '.[dev]'"),
            ("pyproject.toml", r"(?ms)^\[project.optional-dep[^[]*(\[.*?)?^test =", "-e '.[test]'"),
            ("pyproject.toml", r"(?m)^\[(project|build-system)\]", "-e ."),
            ("setup.py", "", "-e ."),
            ("requirements-dev.txt", "", "-r requirements-dev.txt"),
            ("requirements.txt", "", "-r requirements.txt"),
        )
    ),
    Sign("package.json", _NPM_TEST, "npm test"),
    Sign("package-lock.json", "", "", "npm ci"),
    Sign("package.json", "ependencies", "", "npm install --no-package-lock"),
    Sign("test*/test_*.py", "", "python3 -m pytest"),
    Sign("test_*.py", "", "python3 -m pytest"),
    Sign("test*/*.bats", "", "bats -r ."),
)
_PLANS = ("plan.md", "PLAN.md", "tasks.md", "TODO.md", "prd.json", ".beads/issues.jsonl")


def suggestion(root: Path, drivers: Sequence[str]) -> str:
    """`drivers` are the agent programs that were found."""
    seen = [sign for sign in _SIGNS if _is_shown(root, sign)]
    verify = next((sign.verify for sign in seen if sign.verify), "")
    setup = next((sign.setup for sign in seen if sign.setup), "")
    plan = next((name for name in _PLANS if (root / name).is_file()), "")
    lines = [
        f'backlog = ["{plan}"]' if plan else 'backlog = ["plan.md"]  # write your tasks there',
        'land = "night"',
        f"verify = {json.dumps(verify)}" if verify else '# verify = "make test"  # name your tests',
        *([f"setup = {json.dumps(setup)}"] if setup else []),
        "jobs = 2",
        "max-cost = 20",
    ]
    for driver in drivers:
        lines += ["", "[[agents]]", f'name = "{driver}"', f'with = "{driver}"']
    if not drivers:
        lines += ["", "# [[agents]]", '# name = "mine"', '# command = ["./agent.sh"]']
    return "\n".join(lines) + "\n"


def _is_shown(root: Path, sign: Sign) -> bool:
    files = (each for each in root.glob(sign.file) if each.is_file())
    return any(
        not sign.holds or re.search(sign.holds, it.read_text(errors="replace")) for it in files
    )
