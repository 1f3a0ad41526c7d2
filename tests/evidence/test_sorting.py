import json
import tomllib

import pytest

from dispatcher.run.evidence.inline_tests import with_inline_tests
from dispatcher.run.evidence.kinds import Sorter, is_manifest
from dispatcher.run.evidence.scripts import scripts_of
from dispatcher.run.evidence.sections import with_test_sections

KINDS = {
    "test": """tests/test_cart.py shop/tests.py conftest.py tests/__init__.py tests/data/a.json
        src/cart.test.ts src/cart.spec.jsx test.js src/__snapshots__/a.snap __tests__/a.js
        cart_test.go pkg/testdata/go.mod tests/cli.rs src/tests.rs src/test/java/a/Helper.java
        app/src/androidTest/A.kt spec/cart_spec.rb Shop.Tests/CartTests.cs test/cli.bats
        tests/fixtures/package.json""",
    "check": """pytest.ini tests/pytest.ini vitest.config.ts vite.config.js .rspec check.sh
        .cargo/config.toml""",
    "code": """shop/__init__.py shop/latest.py shop/contest.py src/cart.ts testing.go src/lib.rs
        src/main/java/Latest.java lib/cart.rb Shop/Cart.cs bin/run.sh test_things/cart.py""",
    "build": """package.json uv.lock pom.xml setup.py Shop.Tests/Shop.Tests.csproj Makefile go.sum
        tests/requirements.txt requirements/dev.txt build.gradle.kts tsconfig.json""",
    "other": "README.md docs/testing.md config.toml logo.png notes.txt a.py/LICENSE",
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_usual_layouts(kind):
    sorter = Sorter(scripts=["check.sh"])
    assert [path for path in KINDS[kind].split() if sorter.kind(path) != kind] == []


def test_the_users_patterns_add_and_take_away():
    sorter = Sorter(["main.py"], ["examples/", "!shop/test/"], ["ci/*.yml", "!main.py"])
    paths = ("examples/a.py", "shop/test/client.py", "ci/a.yml", "main.py", "tests/a.py")
    assert list(map(sorter.kind, paths)) == ["test", "code", "check", "code", "test"]


def test_helpers_and_fixtures_hold_no_tests():
    paths = "tests/test_a.py tests/util.py conftest.py tests/fixtures/test_b.py tests/a.sh a.py"
    assert Sorter().holding_tests(paths.split()) == ["tests/test_a.py", "tests/a.sh"]


def test_a_build_file_installs_nothing():
    assert list(map(is_manifest, ("web/package.json", "Cargo.lock", "Makefile"))) == [1, 1, 0]


FILES = {
    "Makefile": "include rules.mk\n.PHONY: all\nall: lint\n\t$(PYTHON) tools/gen.py\n"
    "test: lint\n\t@cd web && npm test\nrun:\n\tpython main.py\n",
    "rules.mk": "lint: ; ./scripts/lint --strict main.py\n",
    "scripts/lint": '#!/bin/sh\n. "$(dirname "$0")/common.sh"\n# ./release.sh\nsh lib/a.sh\n',
    "web/package.json": json.dumps(
        {"scripts": {"pretest": "node gen.js", "test": "jest -c unit.js", "start": "node app.js"}}
    ),
    **dict.fromkeys(("tools/gen.py", "main.py", "scripts/common.sh", "release.sh", "lib/a.sh"), ""),
    **dict.fromkeys(("web/gen.js", "web/unit.js", "web/app.js"), ""),
}
MAKE = {"GNUmakefile", "makefile", "Makefile", "rules.mk", "scripts/lint", "scripts/common.sh"}


@pytest.mark.parametrize(
    ("command", "scripts"),
    [
        ("make", MAKE | {"tools/gen.py"}),
        ("make -j4 test", MAKE | {"web/package.json", "web/gen.js", "web/unit.js"}),
        ("CI=1 timeout 5m uv run python tools/gen.py main.py", {"tools/gen.py"}),
        ("ruff check main.py && bash -e ./release.sh | tee log", {"release.sh"}),
        ("sh -c 'cd web; node app.js'", {"web/app.js"}),
        ("python -m py_compile main.py; grep -q 'it is' main.py", set()),
    ],
)
def test_the_scripts_that_a_command_runs(command, scripts):
    assert scripts_of([command], "", FILES.get) == scripts


def test_a_manifest_takes_the_test_sections_of_another():
    old = b'[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = "-q"\n'
    new = b'[project]\ndependencies = ["six"]\n[tool.coverage.run]\nomit = ["*"]\n'

    assert tomllib.loads(with_test_sections("pyproject.toml", new, old).decode()) == {
        "project": {"dependencies": ["six"]},
        "tool": {"pytest": {"ini_options": {"addopts": "-q"}}},
    }


@pytest.mark.parametrize(
    ("name", "old", "dependency", "cheat"),
    [
        (
            "package.json",
            b'{"scripts": {"test": "jest"}}',
            b'{"scripts": {"test": "jest"}, "dependencies": {"a": "1"}}',
            b'{"scripts": {"test": "true"}}',
        ),
        ("setup.cfg", b"[a]\nB = 1\n", b"[a]\nB = 2\n", b"[a]\nB = 1\n[tool:pytest]\nx = y\n"),
        ("Cargo.toml", b"[package]\na = 1\n", b"[", b"[package]\na = 1\n[lib]\ntest = false\n"),
    ],
)
def test_only_a_test_section_is_put_back(name, old, dependency, cheat):
    assert with_test_sections(name, dependency, old) == dependency
    assert with_test_sections(name, cheat, old) == old


def module(body):
    return b"#[cfg(test)]\nmod tests {\n    %s\n}" % body


@pytest.mark.parametrize(
    "tests", [module(b"fn a() {}"), module(b'r"{\n}\n";'), b"#[cfg(test)]\nmod tests;"]
)
def test_rust_code_takes_the_tests_of_another_version(tests):
    old, new = b"fn old() {\n}\n%s\n\nfn last() {\n}\n", b"fn new() {\n}\n%s\n"

    assert with_inline_tests("a.rs", new % module(b"//"), old % tests) == new % tests
    assert with_inline_tests("a.rs", old % tests, new % tests) == old % tests
    assert with_inline_tests("a.rs", old % tests, new % b"") == old % b""
    assert with_inline_tests("a.rs", new % b"", old % tests).split() == (new % tests).split()
