"""`--land` over a whole run: what must be true before anything is claimed."""

import os
from collections.abc import Sequence
from pathlib import Path

from dispatcher.cancelling import in_thread
from dispatcher.client.async_client import AsyncClient
from dispatcher.git.branches import Rejected as PushRefused
from dispatcher.git.branches import branch_named
from dispatcher.git.program import REPOSITORY_VARIABLES, Obstructed
from dispatcher.git.repository import Repository
from dispatcher.git.source import is_main_branch
from dispatcher.git.worktree import Worktree
from dispatcher.presenting import counted
from dispatcher.run.agent import Agent
from dispatcher.run.backlog import Backlog
from dispatcher.run.checks import Checks
from dispatcher.run.config import Config
from dispatcher.run.control import Control
from dispatcher.run.journal import Journal
from dispatcher.run.landing.blame import Blame
from dispatcher.run.landing.checkout import Shared, WorktreeCheckout
from dispatcher.run.landing.experiments.laboratory import Laboratory
from dispatcher.run.landing.lander import Lander
from dispatcher.run.landing.push_hook import PushHook
from dispatcher.run.landing.review import Reviewer
from dispatcher.run.landing.target import Target
from dispatcher.run.landing.worktrees import Worktrees
from dispatcher.run.verdict import Broken, Passed, Rejected, Unavailable
from dispatcher.run.workspace import Workspace
from events.errors import BadInput, WarpError


class Landing:
    def __init__(
        self,
        config: Config,
        agents: Sequence[Agent],
        backlog: Backlog,
        checks: Checks,
        workspace: Workspace,
        client: AsyncClient,
        control: Control,
    ) -> None:
        self._config, self._agents, self._backlog, self._checks = config, agents, backlog, checks
        self._workspace, self._client, self._control = workspace, client, control
        self.folders: list[Path] = []
        self._shared: Shared | None = None

    async def start(self) -> None:
        for name in REPOSITORY_VARIABLES:
            self._workspace.environment.pop(name, None)
        try:
            self._shared = shared = await in_thread(self._open)
            self.folders.append(shared.worktrees.pool.folder)
            await shared.target.look()
            await shared.worktrees.rescue()
            await self._check_tip(shared)
            await self._make_branch(shared)
        except (Obstructed, PushRefused) as cause:
            raise self._cannot_land(str(cause)) from None
        await self._advise(shared)

    def checkout(self, journal: Journal) -> WorktreeCheckout:
        assert self._shared is not None
        return WorktreeCheckout(self._shared, journal)

    async def close(self) -> None:
        if self._shared is not None:
            await in_thread(self._shared.worktrees.close)

    def _open(self) -> Shared:
        config, checks, workspace = self._config, self._checks, self._workspace
        client, control = self._client, self._control
        assert config.land is not None
        assert config.verify is not None
        repository = Repository(Path.cwd())
        branch = branch_named(repository, config.land)
        found = branch.tip()
        tip = found or repository.head()
        workspace.secrets.look_in(repository.git, tip)
        workspace.environment["WARP_CHECKOUT"] = str(repository.top)
        repository.check_can_commit(tip)
        branch.check_movable(tip)
        target = Target(repository.git, branch, tip, found is not None, control)
        plans = [path for path in map(repository.path_of, self._backlog.paths) if path is not None]
        worktrees = Worktrees(config, repository, plans, target, checks, workspace, client, control)
        blame = Blame(config, target, worktrees.dependencies, checks, workspace, control)
        is_main = is_main_branch(repository, branch)
        push_hook = PushHook(target, blame.slots, worktrees.dependencies, checks, workspace)
        return Shared(
            queue=workspace.queue,
            verify=config.verify,
            repository=repository,
            target=target,
            worktrees=worktrees,
            lander=Lander(target, blame, push_hook),
            push_hook=push_hook,
            blame=blame,
            lab=Laboratory(
                config, repository, is_main, worktrees, blame, checks, workspace, control
            ),
            checks=checks,
            backlog=self._backlog,
            client=client,
            reviewer=Reviewer(config.review, checks) if config.review else None,
        )

    async def _check_tip(self, shared: Shared) -> None:
        target, tip = shared.target, shared.target.tip
        if isinstance(ready := await target.patiently(lambda: _set_up(shared)), Broken):
            raise self._cannot_land(ready.reason)
        worktree, is_new = ready
        self._check_scripts(worktree.directory())
        verdict = await target.patiently(
            lambda: shared.blame.check_first_tip(tip, worktree, is_new)
        )
        if isinstance(verdict, Passed):
            verdict = await target.patiently(lambda: shared.lab.prove(tip, worktree))
        if isinstance(verdict, Broken):
            raise self._cannot_land(verdict.reason)
        if isinstance(verdict, Rejected):
            raise WarpError(
                "red_tip",
                f"{verdict.reason}. Nothing was claimed.",
                f"Is `{shared.verify}` how this project is tested? It ran in a new "
                "checkout, with only what is committed: --setup CMD can add the rest. "
                "Otherwise mend the branch, or let a ticket mend it with --allow-red.",
            )

    async def _make_branch(self, shared: Shared) -> None:
        """If it is missing. That pushes the user's own commits, so their hook judges those too."""
        target, log = shared.target, self._workspace.open_log("pre-push")
        if not target.exists and await target.pre_push(target.tip):
            worktree = await shared.worktrees.of_worker(0, target.tip)
            verdict = await target.patiently(
                lambda: shared.push_hook.judge(target.tip, worktree, worktree.reset, log)
            )
            if isinstance(verdict, Rejected | Broken):
                raise self._cannot_land(f"{verdict.reason} (see {log.path})")
        await target.make()

    def _check_scripts(self, directory: Path) -> None:
        """A script that is not committed would fail every ticket, and a review's at some cost."""
        commands = [list(agent.command) for agent in self._agents]
        for words in (*commands, (self._config.review or "").split()):
            for word in words[:2]:
                if os.path.isfile(word) and not (directory / word).exists():
                    branch = self._config.land
                    raise BadInput(
                        "bad_usage",
                        f"{word} is not on {branch}, so warp's worktrees do not have it.",
                        f"Commit it there, or give its full path: {os.path.abspath(word)}",
                    )

    async def _advise(self, shared: Shared) -> None:
        name, lacking = shared.target.name, f"{shared.target.tip}..HEAD"
        answer = await in_thread(shared.repository.git.ask, "rev-list", "--count", lacking)
        if behind := int(answer.out or 0):
            self._control.notice(
                f"Agents start from {name}, which lacks {counted(behind, 'commit')} of yours."
            )
        reading = self._config.reading
        if self._backlog.format == "Spec Kit" and not (reading and reading.by_section):
            self._control.notice(
                "A Spec Kit plan has tasks that write failing tests, and those cannot land alone. "
                "--by-section makes one ticket of each section."
            )

    def _cannot_land(self, cause: str) -> WarpError:
        message = f"Nothing can land on {self._config.land}: {cause}"
        return WarpError("cannot_land", message, "Mend that, or name another branch.")


async def _set_up(shared: Shared) -> tuple[Worktree, bool] | Unavailable:
    """The first worktree, on the tip, and whether it is new."""
    worktree = await shared.worktrees.of_worker(0, shared.target.tip)
    is_new = shared.worktrees.dependencies.starts_afresh(worktree)
    verdict = await shared.worktrees.dependencies.set_up(worktree)
    if isinstance(verdict, Rejected):
        hint = "It runs in a new checkout; yours is in $WARP_CHECKOUT."
        raise WarpError("setup_failed", f"{verdict.reason}.", hint)
    return verdict if isinstance(verdict, Unavailable) else (worktree, is_new)
