"""What each command of a run can see and change."""

import contextlib
import os
import pwd
import shlex
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec.structs import replace

from dispatcher import locks
from dispatcher.files import write_whole
from dispatcher.git.pool import Pool, worktree_around, writable_folders
from dispatcher.git.program import Git
from dispatcher.git.repository import Repository
from dispatcher.run.agent import Agent
from dispatcher.run.config import Config
from dispatcher.run.last_run import last_runs_folder
from dispatcher.run.process.command import Command
from dispatcher.run.sandbox import credentials, inside, toolchains
from dispatcher.run.sandbox.agent_home import moved_in
from dispatcher.run.sandbox.bubblewrap import ISOLATION
from dispatcher.run.sandbox.mounts import Mounts
from dispatcher.run.sandbox.toolchains import Toolchains
from dispatcher.secrets import env_files, is_secret_name
from events.errors import BadInput

_EMPTIED = ("/tmp", "/var/tmp", "/run", "/var/run", "/home", "/root")
_EMPTIED_VARIABLES = ("TMPDIR", "XDG_RUNTIME_DIR", "CLAUDE_CONFIG_DIR", "CODEX_HOME")
_CACHES = Path("/run/warp/caches")
_WAYS_TO_THE_STORE = ("WARP_REDIS_URL", "WARP_DIR")
_SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")
_GIT_FILES = r"^(core\.(excludesfile|attributesfile|hookspath)|commit\.template)$"
_MOST_NAMED = 8
_LONGEST_HOOK = 16 * 1024


class Sandbox:
    """`folder` is for its own files, and `stores` are warp's folders, which no command may see.

    What is shown is settled once, from warp's own surroundings: a command could otherwise leave
    a link on the next one's PATH, and have what it leads to shown.
    """

    def __init__(
        self,
        program: str,
        config: Config,
        agents: Iterable[Agent],
        folder: Path,
        stores: Iterable[Path],
    ) -> None:
        self._program, self._config, self._folder = program, config, folder
        self._home, self._mounts = Path.home().resolve(), Mounts()
        self._repository = repository_here()
        self._env_files = hidden_files(self._repository)
        self._scratch, self._lock = _scratch_in(folder / "scratch")
        self.conversations = folder / "conversations"
        self.withheld = withheld(config, self._env_files)

        self._emptied = [path.resolve() for path in _emptied()]
        for path in _emptied():
            self._mounts.empty(path)
        self._checks = set(filter(None, (config.verify, config.tests, config.setup, config.review)))
        commands = {each.program[1] for agent in agents for each in agent.profiles}
        spelled = [word for each in commands for word in _spellings(each)]
        self._show_tools([*scripts_in([*self._checks, *spelled]), *_run_by_git(self._repository)])
        self._keep_path()
        self._show_project()
        self._lend_caches()
        for path in (*stores, *self._env_files, *map(Path, credentials.OF_THE_MACHINE)):
            self._mounts.hide(path)
        for name in credentials.IN_THE_HOME_FOLDER:
            self._mounts.hide(self._home / name)

    def close(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)
        os.close(self._lock)

    def holds(self, command: Command) -> bool:
        return command.role != "user" and (command.role != "plain" or self._config.sandbox == "on")

    @contextlib.asynccontextmanager
    async def confining(self, command: Command) -> AsyncIterator[Command]:
        """The command that runs this one in the sandbox, for as long as the block lasts."""
        mounts, own = self._mounts.copy(), command.belongings
        for socket in credentials.sockets():
            mounts.hide(socket)
        for path in (*own.scripts, *self._scripts_of(command)):
            for needed in Toolchains(self._is_shared).of_program(path):
                mounts.show(needed)
        for path in (*own.readable, *given_paths(self._config.sandbox_read)):
            mounts.show(path)
        for path in (*self._writable(command), *own.writable):
            mounts.write(path)
        for path in self._git_folders(command.directory):
            mounts.protect(path)
        for path in given_paths(self._config.sandbox_write):
            mounts.write(path)
        for path, target in inside.signs(command.environment).items():
            mounts.link(path, target)
        async with contextlib.AsyncExitStack() as stack:
            if own.homes:
                await stack.enter_async_context(
                    moved_in(own, mounts, self._scratch, self.conversations)
                )
            yield self._wrapped(command, mounts)

    def _wrapped(self, command: Command, mounts: Mounts) -> Command:
        passed = (*self._config.sandbox_env, *command.belongings.variables)
        variables = {"TMPDIR": "/tmp", "XDG_CACHE_HOME": str(_CACHES), inside.VARIABLE: "1"}
        if (browsers := self._home / ".cache/ms-playwright").is_dir():
            variables["PLAYWRIGHT_BROWSERS_PATH"] = str(browsers)
        variables |= {
            name: text
            for name, text in command.environment.items()
            if _is_among(name, passed) or not (is_withheld(name) or _is_users_place(name, text))
        }
        variables["WARP_PATH"] = variables.get("PATH", os.defpath)
        words = [self._program, *ISOLATION, *mounts.options(), "--chdir", str(command.directory)]
        # These load code into bubblewrap itself, perhaps from a worktree, before it has confined.
        for name in [name for name in variables if name.startswith(("LD_", "GCONV_"))]:
            words += ["--setenv", name, variables.pop(name)]
        return replace(command, words=(*words, "--", *command.words), environment=variables)

    # For each command.

    def _scripts_of(self, command: Command) -> Iterator[Path]:
        """A ticket's own check is not known when the run starts. What a command could have
        replaced by a link is in sight anyway, and is left out."""
        if command.role == "check" and tuple(command.words[:2]) == ("/bin/sh", "-c"):
            given = given_paths(self._config.sandbox_write)
            writable = [*self._writable(command), *given, self._folder / "caches"]
            for script in scripts_in(set(command.words[2:]) - self._checks):
                places = [place.resolve() for place in script.parents]
                if not any(folder.resolve() in places for folder in writable):
                    yield script

    def _writable(self, command: Command) -> Iterator[Path]:
        if result := command.environment.get("WARP_RESULT"):
            yield Path(result).parent
        if context := command.environment.get("WARP_CONTEXT_DIR"):
            yield Path(context)
        worktree = worktree_around(command.directory)
        yield from writable_folders(worktree) if worktree else [self._top_of(command.directory)]

    def _top_of(self, directory: Path) -> Path:
        """The checkout that holds it, unless that is a whole home folder."""
        tops = (each for each in (directory, *directory.parents) if os.path.lexists(each / ".git"))
        return directory if self._is_shared(top := next(tops, directory)) else top

    def _git_folders(self, directory: Path) -> Iterator[Path]:
        """The user's git obeys much in its folder besides the configuration, so all is kept."""
        if worktree_around(directory) is None:
            yield self._top_of(directory) / ".git"
        if (repository := self._repository) is not None:
            yield from (repository.top / ".git", repository.common)

    # For the whole run.

    def _is_shared(self, folder: Path) -> bool:
        folder = folder.resolve()
        mixed = [self._home / name for name in (".local", ".local/share", ".config", ".cache")]
        return folder in mixed or any(each.is_relative_to(folder) for each in self._emptied)

    def _show_tools(self, scripts: Iterable[Path]) -> None:
        tools = Toolchains(self._is_shared)
        needed = list(tools.of_the_user(self._home, os.environ))
        needed += [path for script in scripts for path in tools.of_program(script)]
        for path in (*needed, Path("/etc/resolv.conf")):
            self._mounts.show(path)
        for folder in set(needed):
            for file in credentials.beside_programs(folder):
                self._mounts.hide(file)
        for path, source in toolchains.settings_files(self._home, os.environ).items():
            self._show_settings(path, source)

    def _keep_path(self) -> None:
        """A login shell, as Codex uses, resets PATH. The user's profile would set it again, but
        may hold secrets."""
        write_whole(profile := self._scratch / "profile", b'export PATH="$WARP_PATH"\n')
        for name in (".profile", ".zprofile"):
            self._mounts.protect(self._home / name, profile)

    def _show_project(self) -> None:
        repository = self._repository
        top = repository.top if repository else Path.cwd()
        if not self._is_shared(top):
            self._mounts.show(top)
        if shutil.which("git") is None:
            return
        git = Git(top)
        named = git.ask("config", "-z", "--type=path", "--get-regexp", _GIT_FILES).out
        for entry in named.split("\0")[:-1]:
            if not self._is_shared(path := top / entry.partition("\n")[2]):
                self._mounts.show(path)
        if repository is not None:
            self._mounts.hide(Pool(repository).folder)
            self._mounts.hide(last_runs_folder(repository))
            for path in (repository.common, repository.lfs_store, *repository.alternates()):
                self._mounts.show(path)
            for path in (repository.hooks, repository.common / "hooks"):
                if not self._is_shared(path):
                    self._mounts.protect(path)
        origins = git.ask("config", "-z", "--list", "--show-origin", "--name-only").out.split("\0")
        for origin in {each for each in origins[::2] if each.startswith("file:")}:
            self._show_settings(file := top / origin.removeprefix("file:"), file)

    def _show_settings(self, path: Path, source: Path) -> None:
        with contextlib.suppress(OSError):
            text = os.fsdecode(source.read_bytes())
            if (rest := credentials.without_credentials(text)) != text:
                source = Path(tempfile.mkdtemp(dir=self._scratch), path.name)
                write_whole(source, os.fsencode(rest))
            self._mounts.protect(path, source)

    def _lend_caches(self) -> None:
        """By links, since a mount inside a folder that commands share could be moved by one."""
        caches = self._folder / "caches"
        caches.mkdir(exist_ok=True)
        self._mounts.write(_CACHES, caches)
        for name in (*toolchains.CACHES, *toolchains.CACHE_LOCKS):
            flat = name.replace("/", "-").lstrip(".")
            self._mounts.link(self._home / name, _CACHES / flat)
            if name in toolchains.CACHES:
                with contextlib.suppress(FileExistsError):
                    (caches / flat).mkdir()


def is_withheld(name: str) -> bool:
    return is_secret_name(name) or name in _WAYS_TO_THE_STORE


def withheld(config: Config, hidden: list[Path]) -> str:
    """What commands do not get, and how to let it through. It has names, and never values."""
    names = [it for it in os.environ if is_withheld(it) and not _is_among(it, config.sandbox_env)]
    shown = set(given_paths((*config.sandbox_read, *config.sandbox_write)))
    files = [os.path.relpath(file) for file in hidden if file not in shown]
    parts = ["your home folder but for toolchains and git's settings", "/tmp", "sockets"]
    parts += [_some(files)] if files else []
    variables = f"the variables {_some(sorted(names))}" if names else "variables named like secrets"
    return (
        f"The sandbox withholds {', '.join(parts)} and {variables}. Only the worktree is writable. "
        "Let more through with --sandbox-read PATH, --sandbox-write PATH or --sandbox-env NAME, "
        "or use --sandbox off."
    )


def repository_here() -> Repository | None:
    with contextlib.suppress(BadInput):
        return Repository(Path.cwd())
    return None


def hidden_files(repository: Repository | None) -> list[Path]:
    """The `.env` files that are not committed. One that is, is in every worktree."""
    top = repository.top if repository else Path.cwd()
    return sorted(set(env_files(Git(top), also_untracked=True)))


def given_paths(paths: Iterable[str | Path]) -> list[Path]:
    return [Path(os.path.abspath(os.path.expanduser(path))) for path in paths]


def scripts_in(commands: Iterable[str]) -> Iterator[Path]:
    """The programs and scripts that these shell commands name by their full paths."""
    for command in commands:
        words = shlex.shlex(command, posix=True, punctuation_chars=True)
        words.whitespace_split = True
        with contextlib.suppress(ValueError):  # a quote is left open
            for word in words:
                path = Path(os.path.expanduser(os.path.expandvars(word)))
                is_script = path.suffix in _SCRIPTS and os.path.isfile(path)
                if path.is_absolute() and (is_script or toolchains.is_program(path)):
                    yield path


def _run_by_git(repository: Repository | None) -> list[Path]:
    """git passes over a hook or a filter that is out of sight, and may not even say so."""
    if repository is None:
        return []
    hooks = [it for it in repository.hooks.glob("*") if _is_users_hook(it, repository)]
    commands = list(repository.drivers().values())
    for hook in hooks:
        with contextlib.suppress(OSError), hook.open(errors="replace") as file:
            commands += file.read(_LONGEST_HOOK).splitlines()
    return [*hooks, *scripts_in(commands)]


def _is_users_hook(file: Path, repository: Repository) -> bool:
    """One among the checkout's files may be an agent's, and name whatever that wants to read."""
    places = (file.parent.resolve(), file.resolve())
    inside = (it for it in places if it.is_relative_to(repository.top))
    is_apart = all(place.is_relative_to(repository.common) for place in inside)
    return is_apart and file.suffix != ".sample" and toolchains.is_program(file)


def _spellings(words: Sequence[str]) -> list[str]:
    """Each word may be a path, or a shell command of its own."""
    return [shlex.join(words), *words]


def _emptied() -> list[Path]:
    places = [*_EMPTIED, str(Path.home()), *map(os.environ.get, _EMPTIED_VARIABLES)]
    with contextlib.suppress(KeyError):  # a container's user may have no entry
        places.append(pwd.getpwuid(os.getuid()).pw_dir)
    return [Path(it) for it in places if it and os.path.isdir(it) and it != "/"]


def _is_users_place(name: str, text: str) -> bool:
    """One that warp has set for a command, and that differs from the user's, is in its reach."""
    is_place = name == "TMPDIR" or name in toolchains.CACHE_VARIABLES
    return is_place and text == os.environ.get(name)


def _is_among(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def _scratch_in(home: Path) -> tuple[Path, int]:
    """A folder that this run keeps locked. Those of killed runs hold logins, and are removed."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locks.exclusively(home):
        for left in home.iterdir():
            with contextlib.suppress(FileNotFoundError):
                if not locks.is_held(left):
                    shutil.rmtree(left, ignore_errors=True)
        lock = locks.take(folder := Path(tempfile.mkdtemp(dir=home)))
    assert lock is not None
    return folder, lock
