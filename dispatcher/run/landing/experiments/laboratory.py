"""Running the tests on made-up commits, and proving at the start that they can fail."""

import contextlib
from pathlib import Path

from dispatcher.cancelling import in_thread
from dispatcher.files import JsonFile, file_name, readable
from dispatcher.git import trees
from dispatcher.git.repository import Repository
from dispatcher.git.worktree import Worktree
from dispatcher.run.checks import OWN_CHECK, Checked, Checks
from dispatcher.run.config import SETTINGS_FILE, Config
from dispatcher.run.control import Control
from dispatcher.run.evidence.kinds import Kind
from dispatcher.run.evidence.layout import Layout
from dispatcher.run.evidence.variants import Failing, Variant, with_broken_code
from dispatcher.run.landing.blame import Blame
from dispatcher.run.landing.worktrees import Worktrees
from dispatcher.run.process.command import Command
from dispatcher.run.process.log import Log
from dispatcher.run.verdict import Passed, Rejected, Unavailable
from dispatcher.run.workspace import Workspace
from events.errors import WarpError


class Laboratory:
    """One for each run. A *blind* check passes whatever the code, and gets no experiments."""

    def __init__(
        self,
        config: Config,
        repository: Repository,
        is_main_branch: bool,
        worktrees: Worktrees,
        blame: Blame,
        checks: Checks,
        workspace: Workspace,
        control: Control,
    ) -> None:
        self.config, self.repository, self.blame = config, repository, blame
        self.guard = config.guard or ("strict" if is_main_branch else "on")
        given = repository.path_of(Path(config.settings_file)) if config.settings_file else None
        self.settings_files = {SETTINGS_FILE, given or SETTINGS_FILE}
        self.tests = config.tests or config.verify or ""
        self.is_blind = self.tests.strip() == "true"
        self._worktrees, self._checks = worktrees, checks
        self._workspace, self._control = workspace, control
        self._flag = "--tests" if config.tests else "--verify"
        self._unnoticed: set[Failing] = set()
        self._left_out: set[str] = set()

    @property
    def failings(self) -> list[Failing]:
        """The ways to make a test file fail that these tests may notice."""
        return [each for each in Failing if each not in self._unnoticed]

    def note_unnoticed(self, how: Failing) -> None:
        self._unnoticed.add(how)

    def but_left_out(self, test_files: set[str]) -> list[str]:
        """Without those that these tests are known not to run."""
        return sorted(test_files - self._left_out)

    def note_left_out(self, test_files: list[str]) -> None:
        self._left_out.update(test_files)

    def log_beside(self, log: Log, name: str) -> Log:
        return self._workspace.open_log(f"{log.path.stem}.{readable(name)}")

    async def run(self, variant: Variant, base: str, script: str, command: Command) -> Checked:
        """In a spare worktree. The caller holds a slot for a check."""
        async with self._worktrees.borrowed(variant.commit) as worktree:
            return await self._run_in(worktree, variant, base, script, command)

    async def prove(self, tip: str, worktree: Worktree) -> Passed | Unavailable:
        """Find out whether the tests are blind. Raises WarpError if that is not allowed."""
        layout, config = Layout(self.repository, tip, self.config), self.config
        command = self._workspace.command(worktree.directory(), f"proof.{tip[:12]}")

        async def run(variant: Variant) -> Checked:
            await in_thread(worktree.reset, tip)
            return await self._run_in(worktree, variant, tip, self.tests, command)

        if self.is_blind or self.blame.allowed_failure(tip):  # then a failure proves nothing
            return Passed()
        record = JsonFile(
            self._workspace.root / "checks" / await in_thread(self._key, layout), bool
        )
        if (was_blind := record.read()) is False or (was_blind and config.allow_blind):
            return self._conclude(bool(was_blind), command)
        if config.tests:
            verdict = await self.blame.retrying(lambda: run(Variant(tip, {})))
            if isinstance(verdict, Rejected):
                message = f"{verdict.reason} (see {command.log.path}). Nothing was claimed."
                raise WarpError("red_tip", message, "--tests must pass wherever --verify does.")
            if isinstance(verdict, Unavailable):
                return verdict
        if not await in_thread(lambda: layout.holding_tests):
            return Passed()
        broken = await in_thread(with_broken_code, self.repository.git, layout)
        if not broken.edits:
            return Passed()
        command.log.say("running the tests with every code file broken: they should fail")
        if isinstance(verdict := await run(broken), Unavailable):
            return verdict
        with contextlib.suppress(OSError):
            record.write(isinstance(verdict, Passed))
        return self._conclude(isinstance(verdict, Passed), command)

    def _conclude(self, is_blind: bool, command: Command) -> Passed:
        self.is_blind = is_blind
        what = f"`{self.tests}` passes even when every code file is broken"
        if is_blind and not self.config.allow_blind:
            raise WarpError(
                "blind_check",
                f"{what}, so it is not testing this checkout (see {command.log.path}). "
                "Nothing was claimed.",
                "It may be running no tests, or testing a copy that is installed elsewhere. "
                "`warp doctor` shows which files count as code. --allow-blind goes on anyway.",
            )
        if is_blind:
            self._control.note(f"{what}, so no ticket of this run has evidence from tests.")
        return Passed()

    def _key(self, layout: Layout) -> str:
        files = (f"{path} {layout.files[path].blob}" for path in layout.of_kind(Kind.CHECK))
        sorting = (*self.config.test_files, "", *self.config.check_files)
        return file_name("blind", self.tests, self.config.setup or "", *sorting, *files)

    async def _run_in(
        self, worktree: Worktree, variant: Variant, base: str, script: str, command: Command
    ) -> Checked:
        if variant.edits:
            await in_thread(trees.check_out_edited, worktree, variant.commit, variant.edits, base)
        prepared = await self._worktrees.prepared(worktree, command)
        if not isinstance(prepared, Command):
            return prepared
        name = self._flag if script == self.tests else OWN_CHECK
        return await self._checks.check(name, prepared.in_shell(script, WARP_BASE=base))
