"""A worktree's own Python environment, which lies over the user's.

It is a virtual environment with no packages, that also imports from folders of links to the user's.
Among those links, the files of an editable install are copies that name the worktree. Installers
put new packages in the virtual environment, and uninstall nothing that is outside it.
"""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Collection, Mapping
from pathlib import Path

from msgspec import Struct

from dispatcher.files import file_name
from dispatcher.git.git_folder import empty, remove
from dispatcher.run.surroundings import python_packages
from dispatcher.run.surroundings.checkout_paths import counterpart
from events.errors import WarpError

_DESCRIBE = """
import sys; del sys.path[0]
import json, site, sysconfig
user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
scripts = [site.getuserbase() + "/bin"] * len(user) + [sysconfig.get_path("scripts")]
sites = [each for each in sys.path if each in user + site.getsitepackages()]
print(json.dumps([sys.executable, sys.prefix, sites, scripts]))
"""
# It is a shell script, and also a Python one for `python $(which pytest)`.
_WRAPPER = """#!/bin/sh
''':'
exec {words} "$@"
'''
__import__("runpy").run_path({script!r}, run_name="__main__")
"""
# A long path, or one with a space, goes on the second line, after `#!/bin/sh`.
_INTERPRETER = re.compile(rb"""#! ?(?:/bin/sh\n'''exec' ["']?)?(/[^\n]*?)/python[\d.]*(?=["'\s])""")
# What pip, setuptools, flit, hatch, uv, Poetry and others write for an editable install.
_POINTS_TO_CODE = re.compile(r".*\.(pth|egg-link)|_.*\.py")
_QUOTED_PATH = re.compile(r"""(?<=')/[^'\n]*(?=')|(?<=")/[^"\n]*(?=")""")
_RECORDS = (".dist-info", ".pth")
_LAST_TO_BE_READ = "zzz_users_packages.pth"
_SECONDS = 60


class UsersPython(Struct, frozen=True, kw_only=True):
    """The `python` on the user's PATH. `scripts` are the folders that may have its programs."""

    program: Path
    prefix: Path
    sites: list[Path]
    scripts: list[Path]
    state: str
    """It changes when the user installs or removes a package."""

    @classmethod
    def find(cls, environment: Mapping[str, str]) -> "UsersPython | None":
        """None if there is none that works."""
        folders = [each for each in environment.get("PATH", "").split(":") if os.path.isabs(each)]
        found = (shutil.which(name, path=it) for it in folders for name in ("python3", "python"))
        if (first := next(filter(None, found), None)) is None:
            return None
        try:
            answer = _python([first, "-c", _DESCRIBE], environment).splitlines()[-1]
        except WarpError:
            return None
        program, prefix, sites, scripts = json.loads(answer)
        scripts = [*scripts, os.path.dirname(program), os.path.dirname(first)]
        places = [path for path in dict.fromkeys((*sites, *scripts)) if os.path.isdir(path)]
        names = [str(entry) for path in places for entry in sorted(Path(path).iterdir())]
        changes = [f"{it} {os.lstat(it).st_mtime_ns}" for it in names if it.endswith(_RECORDS)]
        return cls(
            program=Path(program),
            prefix=Path(prefix),
            sites=[Path(path) for path in places if path in sites],
            scripts=[Path(path) for path in places if path in scripts],
            state=file_name(program, *(it for it in names if "__pycache__" not in it), *changes),
        )

    @property
    def is_virtual(self) -> bool:
        return (self.prefix / "pyvenv.cfg").exists()


class PythonLayer:
    """`folder` is one of the worktree's own, outside its files."""

    def __init__(self, users: UsersPython, checkout: Path, worktree: Path, folder: Path) -> None:
        self._users, self._checkout, self._worktree = users, checkout, worktree
        self.prefix, self._links = folder / "python", folder / "users-packages"

    def exists(self) -> bool:
        return (self.prefix / "bin/python").exists() and self._links.is_dir()

    def make(self) -> None:
        """Anew, with nothing installed."""
        remove(self.prefix)
        _python([str(self._users.program), "-Im", "venv", "--without-pip", str(self.prefix)], {})
        folders = (str(self._links / str(number)) for number, _ in enumerate(self._users.sites))
        lines = (f"import site; site.addsitedir({folder!a})\n" for folder in folders)
        (self._site() / _LAST_TO_BE_READ).write_text("".join(lines))
        self._link_packages(but=())
        for folder in self._users.scripts:
            for script in folder.iterdir():
                self._add_program(script)

    def hide_dropped(self, requirements: python_packages.Requirements) -> None:
        """A dependency is gone once a requirements file drops it, or the project that the worktree
        has installed does."""
        own = python_packages.packages_in(self.prefix.glob("lib/python*/site-packages"))
        if own or requirements.dropped:
            users = python_packages.packages_in(self._users.sites)
            names = python_packages.superseded(users, own, self._checkout)
            if names := names | python_packages.orphaned(users, requirements):
                self._link_packages(but=python_packages.only_of(names, users))

    def on_path(self, path: str) -> str:
        """Its programs come just before the user's, so whatever the user put first stays first."""
        folders = path.split(":")
        theirs = {folder.resolve() for folder in self._users.scripts}
        places = (at for at, folder in enumerate(folders) if Path(folder).resolve() in theirs)
        folders.insert(next(places, 0), str(self.prefix / "bin"))
        return ":".join(folders)

    def _site(self) -> Path:
        return next(self.prefix.glob("lib/*/site-packages"))

    def _link_packages(self, but: Collection[str]) -> None:
        empty(self._links)
        for number, site in enumerate(self._users.sites):
            (folder := self._links / str(number)).mkdir()
            for entry in site.iterdir():
                if entry.name != "__pycache__" and entry.name not in but:
                    self._link(entry, folder / entry.name)

    def _link(self, entry: Path, link: Path) -> None:
        if _POINTS_TO_CODE.fullmatch(entry.name) and entry.is_file():
            lines = os.fsdecode(entry.read_bytes()).split("\n")
            moved = [self._moved_line(line, entry) for line in lines]
            if moved != lines:
                link.write_bytes(os.fsencode("\n".join(moved)))
                return
        link.symlink_to(self._moved(str(entry)) if entry.is_symlink() else entry)

    def _moved_line(self, line: str, file: Path) -> str:
        if file.suffix == ".py" or line.startswith(("import ", "import\t", "#")):
            return _QUOTED_PATH.sub(lambda found: self._moved(found[0]), line)
        return self._moved(str(file.parent / line.rstrip())) if line.strip() else line

    def _moved(self, path: str) -> str:
        """The user's environment may itself be in the checkout."""
        real, prefix = Path(os.path.realpath(path)), self._users.prefix.resolve()
        if real.is_relative_to(prefix) and not self._checkout.is_relative_to(prefix):
            return path
        return counterpart(str(real), self._checkout, self._worktree) or path

    def _add_program(self, script: Path) -> None:
        """A script names the user's Python on its first line, and must be run by this one."""
        ours, start = self.prefix / "bin" / script.name, b""
        if os.path.lexists(ours) or not script.is_file():
            return
        with contextlib.suppress(PermissionError), script.open("rb") as file:
            start = file.read(1024)
        named = _INTERPRETER.match(start)
        if named and Path(os.fsdecode(named[1])).resolve() == self._users.program.parent.resolve():
            words = shlex.join((str(self.prefix / "bin/python"), str(script)))
            ours.write_bytes(os.fsencode(_WRAPPER.format(words=words, script=str(script))))
            ours.chmod(0o755)
        elif self._users.is_virtual and script.parent == self._users.program.parent:
            ours.symlink_to(script)  # `python -m ruff` looks for its program beside Python


def _python(words: list[str], environment: Mapping[str, str]) -> str:
    try:
        return subprocess.run(
            words,
            env=environment or None,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_SECONDS,
            check=True,
        ).stdout
    except (OSError, subprocess.SubprocessError) as error:
        said = getattr(error, "stderr", None) or error
        message = f"{words[0]} cannot make an environment for a worktree: {said}"
        raise WarpError("setup_failed", message.strip(), "Mend that Python.") from None
