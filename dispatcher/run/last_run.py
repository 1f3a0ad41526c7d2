"""The settings of a checkout's last run on each branch, for `warp reject` and `warp approve`.

They name commands, so they are kept in the checkout's git folder, which no clone or queue shares.
"""

import contextlib
import os
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import fields, replace

from dispatcher.files import JsonFile, file_name
from dispatcher.git.repository import Repository
from dispatcher.run.config import Config
from events.errors import BadInput


class LastRun(Struct, frozen=True):
    """`folder` is where it was started, from the top of the checkout."""

    folder: str
    config: Config


class _Stored(Struct, frozen=True):
    folder: str
    settings: dict[str, Any]


def save_last_run(repository: Repository, queue: str, config: Config) -> None:
    assert config.land is not None
    # The URL may hold a password.
    settings = msgspec.to_builtins(replace(config, url=None), enc_hook=os.fspath)
    _file(repository, queue, config.land).write(_Stored(str(repository.subfolder), settings))


def last_run(repository: Repository, queue: str, branch: str) -> LastRun | None:
    """None if there was none, or if this version of warp would refuse its settings."""
    if (stored := _file(repository, queue, branch).read()) is None:
        return None
    kinds = {each.name: each.type for each in fields(Config)}
    with contextlib.suppress(msgspec.ValidationError, BadInput):
        given = {n: _as(kinds[n], value) for n, value in stored.settings.items() if n in kinds}
        return LastRun(stored.folder, Config(**given))
    return None


def last_runs_folder(repository: Repository) -> Path:
    """No sandbox shows it, since a command such as --notify may hold a secret."""
    return repository.top / repository.git("rev-parse", "--git-path", "warp-last-runs")


def _as(kind: Any, value: Any) -> Any:
    try:
        return msgspec.convert(value, kind)
    except TypeError:  # msgspec reads no union with a Path in it, and text does for one
        return value


def _file(repository: Repository, queue: str, branch: str) -> JsonFile[_Stored]:
    return JsonFile(last_runs_folder(repository) / f"{file_name(branch, queue)}.json", _Stored)
