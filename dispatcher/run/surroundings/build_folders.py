"""Settings that would make all jobs build in one folder, and pass on each other's results."""

import contextlib
import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path

_VARIABLES = (
    "CARGO_TARGET_DIR",
    "CARGO_BUILD_TARGET_DIR",
    "CARGO_BUILD_BUILD_DIR",
    "CARGO_LLVM_COV_TARGET_DIR",
    "COMPOSER_VENDOR_DIR",
    "DUNE_BUILD_DIR",
    "KBUILD_OUTPUT",
    "MIX_BUILD_PATH",
    "MIX_BUILD_ROOT",
    "MIX_DEPS_PATH",
    "MYPY_CACHE_DIR",
    "TOX_WORK_DIR",
    "UV_PROJECT_ENVIRONMENT",
    "ZIG_LOCAL_CACHE_DIR",
)
# Each key of the `build` table in Cargo's settings, with the variable that overrides it.
_CARGO_KEYS = {"target-dir": "CARGO_TARGET_DIR", "build-dir": "CARGO_BUILD_BUILD_DIR"}


def shared(environment: Mapping[str, str], worktree: Path, directory: Path) -> set[str]:
    """The variables that a command in this directory of a worktree needs values of its own for."""
    named = {name: directory / environment[name] for name in _VARIABLES if environment.get(name)}
    places = dict(_set_for_cargo(environment, directory)) | named
    return {
        name
        for name, place in places.items()
        if not Path(os.path.normpath(place)).is_relative_to(worktree)
    }


def _set_for_cargo(environment: Mapping[str, str], directory: Path) -> Iterator[tuple[str, Path]]:
    """The nearest file counts, and comes last. Its paths start above its own folder."""
    home = Path(environment.get("CARGO_HOME") or Path.home() / ".cargo")
    above = (folder / ".cargo" for folder in (*reversed(directory.parents), directory))
    for file in (folder / name for folder in (home, *above) for name in ("config.toml", "config")):
        with contextlib.suppress(OSError, ValueError, TypeError):  # Cargo will say what is wrong
            build = tomllib.loads(file.read_text()).get("build", {}) if file.is_file() else {}
            for key in (key for key in _CARGO_KEYS if key in build):
                yield _CARGO_KEYS[key], file.parent.parent / build[key]
