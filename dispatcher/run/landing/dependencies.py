"""Keeping what is installed in a worktree true to the manifests that it holds."""

import os
from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace
from pathspec import GitIgnoreSpec

from dispatcher.cancelling import in_thread
from dispatcher.files import file_name
from dispatcher.git.chosen_files import ChosenFiles
from dispatcher.git.pool import Setup, setup_note
from dispatcher.git.repository import Repository
from dispatcher.git.worktree import Worktree
from dispatcher.run.checks import Checked, Checks
from dispatcher.run.config import Config
from dispatcher.run.evidence.kinds import is_manifest
from dispatcher.run.landing import installed
from dispatcher.run.process.command import Command
from dispatcher.run.surroundings.surroundings import Surroundings
from dispatcher.run.verdict import Passed, Rejected, Unavailable
from dispatcher.run.workspace import Workspace


class Dependencies:
    """A worktree's files must be those of its index. They are left so."""

    def __init__(
        self, config: Config, repository: Repository, tip: str, checks: Checks, workspace: Workspace
    ) -> None:
        self._script = config.setup
        given = GitIgnoreSpec.from_lines(config.setup_inputs)
        self._checks, self._workspace = checks, workspace
        self._first_tip = tip
        self._inputs = ChosenFiles(
            repository.git, tip, lambda path: is_manifest(path) or given.match_file(path)
        )
        self._surroundings = Surroundings(repository, workspace.environment)

    async def prepared(
        self, worktree: Worktree, command: Command
    ) -> Command | Rejected | Unavailable:
        """The command as it is to run in this worktree, once that is set up for its files."""
        if not isinstance(verdict := await self.set_up(worktree), Passed):
            return verdict
        worktree.fresh.timestamps.before_command()
        return self._placed(worktree, command)

    def variables(self, worktree: Worktree) -> dict[str, str]:
        """Those that a command needs there in place of the user's."""
        return self._surroundings.variables(worktree)

    async def set_up(self, worktree: Worktree) -> Checked:
        """Run --setup, unless the worktree has just what that would give it."""
        setup = setup_note(worktree).read()
        manifests = await in_thread(self._inputs.staged, worktree) if self._script else {}
        inputs = file_name(
            "inputs", self._surroundings.state, *map("\0".join, sorted(manifests.items()))
        )
        if setup is None or setup.inputs is None or not self._surroundings.is_furnished(worktree):
            return await self._run(worktree, setup, inputs, None)
        folders = self._package_folders(worktree, [*manifests, *setup.made])
        by_agent = _changed(setup.before_agent, folders)
        is_whole = all(os.path.lexists(worktree.folder / path) for path in setup.made)
        if setup.inputs == inputs and is_whole and not by_agent:
            if setup.before_agent is not None:
                setup_note(worktree).write(replace(setup, before_agent=None))
            return Passed()
        setup = replace(setup, undid_installs=bool(by_agent))
        # Most installers leave a package that is no longer wanted, so all of them go.
        verdict = await self._run(worktree, setup, inputs, folders if self._script else by_agent)
        if isinstance(verdict, Rejected):  # a set-up need not be repeatable
            return await self._run(worktree, setup, inputs, None)
        return verdict

    def before_agent(self, worktree: Worktree) -> None:
        """Note what is installed, to tell afterwards whether the agent has changed that."""
        worktree.fresh.timestamps.before_command()
        if (setup := setup_note(worktree).read()) is not None:
            manifests = [f"{folder}/" for folder in setup.manifest_folders]
            before = _summaries(self._package_folders(worktree, [*manifests, *setup.made]))
            setup_note(worktree).write(replace(setup, before_agent=before, undid_installs=False))

    def undid_installs(self, worktree: Worktree) -> bool:
        """Whether packages that the last agent installed have been taken out."""
        return (setup := setup_note(worktree).read()) is not None and setup.undid_installs

    def start_afresh(self, worktree: Worktree) -> None:
        """The next command will find nothing here that a new worktree would not have."""
        if (setup := setup_note(worktree).read()) is not None:
            setup_note(worktree).write(replace(setup, inputs=None))

    def starts_afresh(self, worktree: Worktree) -> bool:
        return (setup := setup_note(worktree).read()) is None or setup.inputs is None

    async def _run(
        self, worktree: Worktree, old: Setup | None, inputs: str, stale: list[Path] | None
    ) -> Checked:
        """First remove the `stale` folders or, with None, all that a new worktree would lack."""
        note = setup_note(worktree)
        setup = replace(old or Setup(command=self._script), inputs=None, before_agent=None)
        note.write(setup)
        if old is not None:
            inside = stale and [each for each in stale if each.is_relative_to(worktree.folder)]
            await in_thread(worktree.remove_untracked, inside)
        await in_thread(self._surroundings.furnish, worktree, afresh=stale is None)
        if stale is None:
            self._checks.limits.note_new(worktree.directory())
        if self._script is None:
            note.write(replace(setup, inputs=inputs))
            return Passed()

        # Before the set-up too, so that it installs whatever it still wants of them.
        await in_thread(self._surroundings.hide_dropped, worktree)
        tree = await in_thread(worktree.before_setup)
        others = await in_thread(worktree.ignored.untracked) - set(map(Path, setup.made))
        try:
            verdict = await self._execute(worktree, self._script)
        finally:  # or what it made would be taken for the agent's work
            await in_thread(worktree.after_setup, tree)
            note.write(setup := replace(setup, excluded=worktree.git_folder.excluded))
        await in_thread(self._workspace.secrets.look_in, worktree.git, self._first_tip)
        if isinstance(verdict, Passed):
            await in_thread(self._surroundings.hide_dropped, worktree)
            made = sorted(map(str, await in_thread(worktree.ignored.untracked) - others))
            manifests = await in_thread(self._inputs.staged, worktree)
            folders = sorted(set(map(os.path.dirname, manifests)) - {""})
            note.write(replace(setup, inputs=inputs, made=made, manifest_folders=folders))
        return verdict

    async def _execute(self, worktree: Worktree, script: str) -> Checked:
        command = self._workspace.command(worktree.directory(), f"setup.{worktree.folder.name}")
        command = self._placed(worktree, command).in_shell(script)
        worktree.fresh.timestamps.before_command()
        verdict = await self._checks.chore("--setup", command, "setup")
        if isinstance(verdict, Rejected):
            return replace(verdict, reason=f"{verdict.reason} (see {command.log.path})")
        return verdict

    def _placed(self, worktree: Worktree, command: Command) -> Command:
        environment = {**command.environment, **self.variables(worktree)}
        return replace(command, directory=worktree.directory(), environment=environment)

    def _package_folders(self, worktree: Worktree, beside: Collection[str]) -> list[Path]:
        directories = {worktree.folder / each for each in set(map(os.path.dirname, beside))}
        usual = installed.folders_in([worktree.folder, worktree.directory(), *directories])
        return [*usual, *self._surroundings.environments(worktree)]


def _summaries(folders: list[Path]) -> dict[str, str]:
    return {str(folder): installed.summary(folder) for folder in folders}


def _changed(before: dict[str, str] | None, folders: list[Path]) -> list[Path]:
    if before is None:
        return []
    return sorted({Path(folder) for folder, _ in before.items() ^ _summaries(folders).items()})
