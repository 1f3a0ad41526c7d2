"""One commit's files, sorted for the commands that judge them."""

from collections.abc import Sequence
from functools import cached_property

from dispatcher.git.repository import Repository
from dispatcher.git.trees import Entry, files_of
from dispatcher.run.config import Config
from dispatcher.run.evidence.instructions import instructions_among
from dispatcher.run.evidence.kinds import Kind, Sorter
from dispatcher.run.evidence.scripts import scripts_of

_LINK = "120000"


class Layout:
    """It blocks, and asks git only for what is wanted. `also` are further commands that judge."""

    def __init__(
        self, repository: Repository, commit: str, config: Config, also: Sequence[str] = ()
    ) -> None:
        self.commit = commit
        self._repository, self._config = repository, config
        self._commands = [
            each for each in (config.verify, config.tests, config.review, *also) if each
        ]

    @cached_property
    def files(self) -> dict[str, Entry]:
        return files_of(self._repository.git, self.commit)

    @cached_property
    def sorter(self) -> Sorter:
        config = self._config
        return Sorter(self.scripts_of(self._commands), config.test_files, config.check_files)

    @cached_property
    def holding_tests(self) -> list[str]:
        return self.sorter.holding_tests(path for path, it in self.files.items() if it.is_file)

    def of_kind(self, kind: Kind) -> list[str]:
        return [path for path in self.files if self.sorter.kind(path) is kind]

    def scripts_of(self, commands: Sequence[str]) -> set[str]:
        return scripts_of(commands, self._repository.subfolder.as_posix(), self._read)

    def reviewers_scripts(self) -> set[str]:
        folder = self._repository.subfolder.as_posix()
        return scripts_of([self._config.review or ""], folder, self._read, but_in=())

    def reviewers_instructions(self, changed: Sequence[str]) -> set[str]:
        if not self._config.review_with:
            return set()
        return instructions_among(changed, self.files, self._read, self._link)

    def _link(self, path: str) -> str | None:
        if (entry := self.files.get(path)) is None or entry.mode != _LINK:
            return None
        return self._repository.git.blob(entry.blob).decode(errors="replace")

    def _read(self, path: str) -> str | None:
        if (entry := self.files.get(path)) is None:
            return None
        data = self._repository.git.blob(entry.blob) if entry.is_file else b""
        return "" if b"\0" in data else data.decode(errors="replace")
