"""How long a check may take, going by how long the same command has taken to pass."""

import contextlib
from pathlib import Path

from msgspec import Struct

from dispatcher.files import JsonFile, file_name

_WITH_NO_RECORD = 3600.0
_SHORTEST = 300.0
_TIMES_SLOWEST = 10
_SLOW = 10.0


class Passes(Struct, frozen=True):
    slowest: float = 0.0
    has_been_cold: bool = False  # one was in a new worktree, where nothing is built yet


class TimeLimits:
    """The record is kept between runs, in a file for each command."""

    def __init__(self, folder: Path, given: float | None) -> None:
        self._folder, self._given = folder, given
        self._passed_in_new: dict[Path, set[str]] = {}

    def note_new(self, directory: Path) -> None:
        self._passed_in_new[directory] = set()

    def limit(self, script: str, directory: Path) -> float:
        if self._given is not None:
            return self._given
        passes = self._file(script).read()
        if passes is None:
            return _WITH_NO_RECORD
        is_unknown = self._is_cold(script, directory) and not passes.has_been_cold
        return max(_TIMES_SLOWEST * passes.slowest, _WITH_NO_RECORD if is_unknown else _SHORTEST)

    def slow_after(self, script: str) -> float:
        return max(_SLOW, 2 * (self._file(script).read() or Passes()).slowest)

    def note_pass(self, script: str, directory: Path, seconds: float) -> None:
        old, is_cold = self._file(script).read() or Passes(), self._is_cold(script, directory)
        self._passed_in_new.get(directory, set()).add(script)
        if (new := Passes(max(old.slowest, seconds), old.has_been_cold or is_cold)) != old:
            with contextlib.suppress(OSError):  # without a record the limit is only longer
                self._file(script).write(new)

    def _is_cold(self, script: str, directory: Path) -> bool:
        return directory in self._passed_in_new and script not in self._passed_in_new[directory]

    def _file(self, script: str) -> JsonFile[Passes]:
        return JsonFile(self._folder / file_name("passes", script), Passes)
