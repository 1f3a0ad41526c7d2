"""What makes commands in a worktree use its code and its build folders, and not the user's."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from dispatcher.git.git_folder import empty, remove
from dispatcher.git.program import Git, needs_space
from dispatcher.git.repository import Repository
from dispatcher.git.worktree import Worktree
from dispatcher.run.evidence.languages import LANGUAGES
from dispatcher.run.surroundings import build_folders
from dispatcher.run.surroundings.checkout_paths import counterpart, repointed
from dispatcher.run.surroundings.python_layer import PythonLayer, UsersPython
from dispatcher.run.surroundings.python_packages import Requirements

_ACTIVATED = ("VIRTUAL_ENV", "CONDA_PREFIX")
_UV = "UV_PROJECT_ENVIRONMENT"
[_PYTHON] = (language for language in LANGUAGES if language.name == "Python")
_MANIFESTS = [f":(glob)**/{name}" for name in _PYTHON.manifests.split()]
_REQUIREMENTS = [pattern for pattern in _MANIFESTS if "requirements" in pattern]


class Surroundings:
    """`environment` is the user's. `state` changes when worktrees must be furnished again."""

    def __init__(self, repository: Repository, environment: Mapping[str, str]) -> None:
        self._repository, self._environment = repository, environment
        self._is_activated = any(map(environment.get, _ACTIVATED))
        needs_layer = self._is_activated or repository.git("ls-files", "--", *_MANIFESTS)
        self._python = UsersPython.find(environment) if needs_layer else None
        self.state = self._python.state if self._python else ""
        self._lasting: dict[Path, dict[str, str]] = {}

    @needs_space
    def furnish(self, worktree: Worktree, afresh: bool) -> None:
        """Take out all that was installed beside the worktree and, `afresh`, all that was built."""
        if afresh:
            empty(worktree.own_folder)
        remove(_own(worktree, _UV))
        if layer := self._layer(worktree):
            layer.make()

    def is_furnished(self, worktree: Worktree) -> bool:
        layer = self._layer(worktree)
        return worktree.own_folder.is_dir() and (layer is None or layer.exists())

    @needs_space
    def hide_dropped(self, worktree: Worktree) -> None:
        """Take out of sight the user's packages that the worktree no longer asks for."""
        if layer := self._layer(worktree):
            checkouts = _staged_text(self._repository.git, _REQUIREMENTS)
            manifests = _staged_text(worktree.git, _MANIFESTS)
            layer.hide_dropped(Requirements.compare(checkouts, manifests))

    def environments(self, worktree: Worktree) -> list[Path]:
        """The Python environments into which commands there install, whatever their names."""
        layer = self._layer(worktree)
        places = (layer and layer.prefix, self._twin(worktree), _own(worktree, _UV))
        return [place for place in places if place and place.is_dir()]

    def variables(self, worktree: Worktree) -> dict[str, str]:
        """Those that differ from the user's."""
        if worktree.folder not in self._lasting:
            self._lasting[worktree.folder] = self._lasting_variables(worktree)
        variables = dict(self._lasting[worktree.folder])
        if self._is_activated and (layer := self._layer(worktree)):
            variables["VIRTUAL_ENV"] = str(self._twin(worktree) or layer.prefix)
        return variables

    def _lasting_variables(self, worktree: Worktree) -> dict[str, str]:
        users = self._environment
        variables = repointed(users, self._repository, worktree.folder)
        for name in build_folders.shared(users, worktree.folder, worktree.directory()):
            variables[name] = str(_own(worktree, name))
        if layer := self._layer(worktree):
            variables["PATH"] = layer.on_path(variables.get("PATH", users["PATH"]))
        if _UV in variables and self._python and self._python.prefix == Path(users[_UV]):
            variables["PATH"] = f"{_own(worktree, _UV) / 'bin'}:{variables['PATH']}"
        return variables

    def _twin(self, worktree: Worktree) -> Path | None:
        """One that the worktree has where the checkout has the user's, as after `uv sync`."""
        if self._python is None:
            return None
        twin = counterpart(str(self._python.prefix), self._repository.top, worktree.folder)
        return Path(twin) if twin and Path(twin, "pyvenv.cfg").exists() else None

    def _layer(self, worktree: Worktree) -> PythonLayer | None:
        if self._python is None:
            return None
        return PythonLayer(self._python, self._repository.top, worktree.folder, worktree.own_folder)


def _own(worktree: Worktree, variable: str) -> Path:
    return worktree.own_folder / variable.lower()


def _staged_text(git: Git, files: Sequence[str]) -> str:
    """Their lines, from the index: in the folder an agent may have left a link or a pipe."""
    bare = ("-h", "-I", "--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules")
    return git.ask("grep", "--cached", *bare, "-e", "", "--", *files).out
