"""`--land` over a whole run: what must be true before anything is claimed, and what people do to
the branch meanwhile."""

import asyncio
import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from dispatcher.cancelling import in_thread
from dispatcher.client.async_client import AsyncClient
from dispatcher.git.branches import Branch, RemoteBranch, branch_named
from dispatcher.git.branches import Rejected as PushRefused
from dispatcher.git.program import REPOSITORY_VARIABLES, GitError, Obstructed
from dispatcher.git.repository import Repository
from dispatcher.git.seen import Seen
from dispatcher.git.source import is_main_branch, remember
from dispatcher.git.worktree import Worktree
from dispatcher.presenting import counted
from dispatcher.run.agent import Agent
from dispatcher.run.backlog import Backlog
from dispatcher.run.checks import Checked, Checks
from dispatcher.run.config import Config
from dispatcher.run.control import Control
from dispatcher.run.evidence.variants import Variant
from dispatcher.run.journal import Journal
from dispatcher.run.landing.blame import Blame
from dispatcher.run.landing.checkout import WorktreeCheckout
from dispatcher.run.landing.experiments.laboratory import Laboratory
from dispatcher.run.landing.landed_work import BranchWatch, Scope
from dispatcher.run.landing.lander import Lander
from dispatcher.run.landing.push_hook import PushHook
from dispatcher.run.landing.rejections import Rejections
from dispatcher.run.landing.review import CommandReviewer, Reviewer
from dispatcher.run.landing.second_night import Beginning, Restart, begin
from dispatcher.run.landing.shared import Shared
from dispatcher.run.landing.target import Target
from dispatcher.run.landing.worktrees import Worktrees
from dispatcher.run.last_run import save_last_run
from dispatcher.run.process.command import Command
from dispatcher.run.verdict import Broken, Passed, Rejected, Unavailable
from dispatcher.run.workspace import Workspace
from events.errors import BadInput, Unreachable, WarpError
from events.replies import Claim

_LOOK_EVERY = 1.0
_ASK_A_REMOTE_EVERY = 30.0


class Landing:
    """With no agents, `start` carries out the rejections, and that is all there is to do."""

    def __init__(
        self,
        config: Config,
        agents: Sequence[Agent],
        backlog: Backlog,
        checks: Checks,
        workspace: Workspace,
        client: AsyncClient,
        control: Control,
        reviewer: Reviewer | None,
    ) -> None:
        self._config, self._agents, self._backlog, self._checks = config, agents, backlog, checks
        self._workspace, self._client, self._control = workspace, client, control
        self._reviewers: list[Reviewer] = (
            [CommandReviewer(config.review, checks)] if config.review else []
        )
        self._reviewers += [reviewer] if reviewer else []
        self.folders: list[Path] = []
        self._shared: Shared | None = None
        self._rejections: Rejections | None = None  # once the run has started
        self._taking_requests = contextlib.ExitStack()

    async def start(self) -> None:
        for name in REPOSITORY_VARIABLES:
            self._workspace.environment.pop(name, None)
        try:
            shared, branch, beginning = await in_thread(self._open)
            self._shared = shared
            self.folders.append(shared.worktrees.pool.folder)
            await shared.target.look()
            await shared.worktrees.rescue()
            restart = beginning.restart
            if note := await self._restart(shared, restart) if restart else beginning.note:
                self._control.note(note)
            if refusal := await shared.watch.other_queue():
                raise refusal
            if self._agents:
                await self._check_tip(shared)
                kept = replace(self._config, sandbox="on" if self._checks.are_confined else "off")
                await in_thread(save_last_run, shared.repository, shared.queue, kept)
            if not beginning.exists:
                await in_thread(remember, shared.repository, branch, beginning.source)
            await self._make_branch(shared)
            rejections = Rejections(shared, self._workspace, self._control)
            if not self._agents:
                return await rejections.carry_out()
            await shared.watch.start(self._config.redo_missing, self._config.accept_missing)
        except (Obstructed, PushRefused) as cause:
            raise self._cannot_land(str(cause)) from None
        self._taking_requests.enter_context(self._workspace.landing_on(branch.name))
        await rejections.carry_out()
        self._rejections = rejections
        pause = _ASK_A_REMOTE_EVERY if isinstance(branch, RemoteBranch) else _LOOK_EVERY
        self._control.background(self._watch_branch(shared, pause))
        self._control.background(self._watch_rejections(rejections))
        return await self._advise(shared, knows_how_far_behind=bool(note))

    async def check_fails(self, claim: Claim, command: Command) -> bool:
        assert self._shared is not None
        lab, target = self._shared.lab, self._shared.target
        if isinstance(tip := await target.read(), Broken):
            return False

        async def check() -> Checked:
            async with lab.blame.slots.one():
                return await lab.run(Variant(tip, {}), tip, claim.check, command)

        verdict = await target.patiently(check)
        return isinstance(verdict, Rejected) and verdict.cause is None  # and not its set-up

    def checkout(self, journal: Journal) -> WorktreeCheckout:
        assert self._shared is not None
        return WorktreeCheckout(self._shared, journal)

    async def catch_up(self) -> None:
        if self._shared is not None and self._rejections is not None:
            await self._look(self._shared)
            await self._rejections.carry_out()

    async def finish(self) -> list[str]:
        if self._shared is None or self._rejections is None:
            return []
        self._taking_requests.close()  # from now on, `warp reject` sees to its own
        try:
            await self._client.read(lambda *_: None)
        except Unreachable:  # a run that is ending does not wait for the queue
            return []
        await self._look(self._shared)
        await self._rejections.carry_out()
        return await self._shared.watch.problems()

    async def close(self) -> None:
        self._taking_requests.close()
        if self._shared is not None:
            await in_thread(self._shared.worktrees.close)

    async def _watch_branch(self, shared: Shared, pause: float) -> None:
        while True:
            await asyncio.sleep(pause)
            await self._look(shared)

    async def _watch_rejections(self, rejections: Rejections) -> None:
        while True:
            await asyncio.sleep(_LOOK_EVERY)
            await rejections.carry_out()

    async def _look(self, shared: Shared) -> None:
        """A branch that cannot be read is for the next landing to wait for, and to tell of."""
        with contextlib.suppress(Obstructed, GitError, OSError):
            await shared.watch.note_tip()
            await shared.target.look()
            await shared.watch.catch_up()

    def _open(self) -> tuple[Shared, Branch, Beginning]:
        config, checks, workspace = self._config, self._checks, self._workspace
        client, control = self._client, self._control
        assert config.land is not None
        assert config.verify is not None
        repository = Repository(Path.cwd())
        branch = branch_named(repository, config.land)
        seen = Seen(repository, workspace.queue, branch.name)
        beginning = begin(repository, branch, seen)
        tip = beginning.tip
        workspace.secrets.look_in(repository.git, tip)
        workspace.environment["WARP_CHECKOUT"] = str(repository.top)
        repository.check_can_commit(tip)
        branch.check_movable(tip)
        target = Target(repository.git, branch, tip, beginning.exists, control)
        plans = [path for path in map(repository.path_of, self._backlog.paths) if path is not None]
        worktrees = Worktrees(config, repository, plans, target, checks, workspace, client, control)
        blame = Blame(config, target, worktrees.dependencies, checks, workspace, control)
        is_main = is_main_branch(repository, branch)
        push_hook = PushHook(target, blame.slots, worktrees.dependencies, checks, workspace)
        source = beginning.source.tip if beginning.source else None
        scope = Scope(queue=workspace.queue, plans=self._backlog.plans, files=plans, source=source)
        shared = Shared(
            queue=workspace.queue,
            verify=config.verify,
            repository=repository,
            target=target,
            worktrees=worktrees,
            lander=Lander(target, blame, push_hook),
            push_hook=push_hook,
            watch=BranchWatch(scope, seen, target, client, control),
            blame=blame,
            lab=Laboratory(
                config, repository, is_main, worktrees, blame, checks, workspace, control
            ),
            checks=checks,
            backlog=self._backlog,
            client=client,
            reviewers=self._reviewers,
        )
        return shared, branch, beginning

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
        target = shared.target
        if not target.exists and (refusal := await self._hook_refusal(shared, target.tip)):
            raise self._cannot_land(refusal)
        await target.make()

    async def _restart(self, shared: Shared, restart: Restart) -> str:
        """Returns a note for the user."""
        if refusal := await self._hook_refusal(shared, restart.new):
            return restart.refused(refusal)
        _, note = await in_thread(restart.carry_out)
        await shared.target.look()
        return note

    async def _hook_refusal(self, shared: Shared, commit: str) -> str | None:
        """Why the user's pre-push hook does not let the branch move to this commit."""
        if not await shared.target.pre_push(commit):
            return None
        log = self._workspace.open_log("pre-push")
        worktree = await shared.worktrees.of_worker(0, commit)
        verdict = await shared.target.patiently(
            lambda: shared.push_hook.judge(commit, worktree, worktree.reset, log)
        )
        if isinstance(verdict, Rejected | Broken):
            return f"{verdict.reason} (see {log.path})"
        return None

    def _check_scripts(self, directory: Path) -> None:
        """A script that is not committed would fail every ticket, and a review's at some cost."""
        commands = [list(each.program[1]) for agent in self._agents for each in agent.profiles]
        for words in (*commands, (self._config.review or "").split()):
            for word in words[:2]:
                if os.path.isfile(word) and not (directory / word).exists():
                    branch = self._config.land
                    raise BadInput(
                        "bad_usage",
                        f"{word} is not on {branch}, so warp's worktrees do not have it.",
                        f"Commit it there, or give its full path: {os.path.abspath(word)}",
                    )

    async def _advise(self, shared: Shared, knows_how_far_behind: bool) -> None:
        name, lacking = shared.target.name, f"{shared.target.tip}..HEAD"
        answer = await in_thread(shared.repository.git.ask, "rev-list", "--count", lacking)
        if (behind := int(answer.out or 0)) and not knows_how_far_behind:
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
