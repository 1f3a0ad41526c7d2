"""Which redis-server a private store runs, and what is said when none will do."""

import os
import shutil

import pytest

from tests.embedded.processes import folder_of, titles
from tests.harness import BIN

REAL = shutil.which("redis-server")
OLD = 'echo "Redis server v=6.0.16 sha=00000000:0"'
VERSION = f'[ "$1" = --version ] && exec {REAL} --version'


@pytest.fixture
def path_with(tmp_path):
    """A PATH of these scripts, each in a folder of its own, and no other Redis."""

    def make(*scripts):
        folders = [tmp_path / f"bin-{n}" for n in range(len(scripts))]
        for folder, (name, text) in zip(folders, scripts, strict=True):
            folder.mkdir()
            (folder / name).write_text(f"#!/bin/sh\n{text}\n")
            (folder / name).chmod(0o700)
        return {"PATH": os.pathsep.join(map(str, [*folders, BIN]))}

    return make


@pytest.mark.parametrize("variable", ["LANG", "LC_COLLATE", "LC_ALL"])
def test_a_locale_that_is_not_installed_does_not_reach_redis(embedded, path_with, variable):
    """The script is as strict as Redis is from 7.2 on."""
    strict = 'case "${LC_ALL:-${LC_COLLATE:-$LANG}}" in xx_*) exit 1;; esac'
    env = path_with(("redis-server", f'{VERSION}\n{strict}\nexec {REAL} "$@"'))
    embedded.run("add", "Añadido", env={**env, "LC_ALL": "", variable: "xx_YY.UTF-8"})
    assert titles(embedded) == ["Añadido"]


def test_an_old_redis_is_named_before_anything_is_written(embedded, path_with):
    env = path_with(("redis-server", OLD))
    for words in (["init"], ["add", "a"], ["demo"]):
        failure = embedded.json(*words, env=env, expect=5)
        assert failure["error"] == "redis_too_old"
        assert "6.0.16" in failure["message"]
    assert not folder_of(embedded).manifest.exists()


@pytest.mark.parametrize("name", ["redis-server", "valkey-server"])
def test_a_newer_one_further_along_the_path_is_found(embedded, path_with, name):
    broken = ("redis-server", "exit 127")
    env = path_with(("redis-server", OLD), broken, (name, f'exec {REAL} "$@"'))
    embedded.run("add", "Found", env=env)
    assert titles(embedded) == ["Found"]


def test_a_redis_that_will_not_start_is_quoted_since_the_demo_keeps_no_log(embedded, path_with):
    env = path_with(("redis-server", f"{VERSION}\necho 'No such module'; echo 'Bye'; exit 1"))
    failure = embedded.json("demo", env=env, expect=5)
    assert "No such module" in failure["message"]
    assert ".log" not in failure["hint"]


@pytest.mark.parametrize(("magic", "writer"), [(b"REDIS0099", "Redis"), (b"VALKEY099", "Valkey")])
def test_a_store_of_a_newer_server_is_not_called_damaged(embedded, magic, writer):
    embedded.run("add", "Kept")
    embedded.run("stop")
    [base] = folder_of(embedded).data.glob("*.base.rdb")
    base.write_bytes(magic + base.read_bytes()[len(magic) :])
    failure = embedded.json("list", expect=5)
    assert (failure["error"], writer in failure["hint"]) == ("redis_too_old", True)
