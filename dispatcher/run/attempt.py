"""One attempt at one ticket: the agent works, the work is judged, and what fails goes back."""

from pathlib import Path
from typing import Protocol

from msgspec import Struct

from dispatcher.cancelling import unless
from dispatcher.clock import Clock
from dispatcher.presenting import jsonable, to_json
from dispatcher.run import policy
from dispatcher.run.agents.answer import ask
from dispatcher.run.agents.driver import Conversation, Request, Scratch
from dispatcher.run.budget import Spending
from dispatcher.run.checks import unless_disk_is_full
from dispatcher.run.journal import Journal
from dispatcher.run.process.command import Command
from dispatcher.run.verdict import Passed, Rejected, Verdict
from events.attempts import Repair, RepairCause
from events.replies import Claim
from events.times import spell_duration

_UNSET_IF_EMPTY = ("WARP_LOOP", "WARP_AFFINITY_SCOPE", "WARP_REPAIR", "WARP_BASE")


class Files(Struct, frozen=True, kw_only=True):
    """What an agent finds in its directory. Work that is `finished` needs only its checks.

    `subjects` are those of the latest commits, if a hook will judge the commit's message.
    """

    directory: Path
    variables: dict[str, str] = {}
    base: str = ""
    repair: Repair | None = None
    earlier_work: bool = False
    finished: bool = False
    subjects: list[str] | None = None
    rejected_diff: str = ""
    scratch: Scratch | None = None


class Checkout(Protocol):
    """Where one attempt works, and the way from there to being done."""

    async def open(self) -> Files | Verdict:
        """A verdict, if the attempt is over before it began."""

    async def land(self, command: Command) -> Verdict:
        """Judge the work, in these surroundings. If it passes, the ticket is done."""

    async def lay_out(self, repair: Repair) -> Files | Verdict:
        """Get the work ready to go back to its agent."""

    async def close(self) -> Passed | None:
        """Keep what is left. Work that reached the branch has passed, even if cut off then."""

    def vacate(self) -> None:
        """The queue has been told, so the next run need not look here."""


class Workplace(Protocol):
    """The checkouts of a run: warp's own worktrees with `--land`, and else plain folders."""

    folders: list[Path]
    """Where its checkouts are, or will be."""

    async def start(self) -> None:
        """Before anything is claimed. A `WarpError` ends the run."""

    async def check_fails(self, claim: Claim, command: Command) -> bool:
        """Whether a ticket's own check fails before its work, and so can tell if that is done."""

    def checkout(self, journal: Journal) -> Checkout: ...

    async def catch_up(self) -> None:
        """Act on what people have done meanwhile, which may give an idle run more to do."""

    async def finish(self) -> list[str]:
        """Once no ticket is under way. Returns what is wrong with the work that has landed."""

    async def close(self) -> None:
        """At the run's end, even if `start` failed."""


class Terms(Struct, frozen=True, kw_only=True):
    """What an attempt is given. `timeout` is the agent's own time, over all its tries."""

    repairs: int
    timeout: float
    environment: dict[str, str]
    context_dir: Path
    is_warm: bool


async def work(
    journal: Journal, agent: Conversation, checkout: Checkout, terms: Terms, clock: Clock
) -> Verdict:
    """Returns the verdict with which the attempt ends."""
    time_left, made = terms.timeout, set[RepairCause]()
    files = await checkout.open()
    while isinstance(files, Files):
        journal.record(repair=files.repair)
        request = _request(journal, files, terms)
        if not files.finished:
            if halt := journal.halt():
                return halt
            journal.enter("command")
            began = clock.now()
            answer = await unless(clock.sleep(time_left), ask(agent, request, journal))
            time_left -= clock.now() - began
            if isinstance(answer, Rejected):
                return unless_disk_is_full(answer, request.command)
            if not isinstance(answer, Passed):
                return answer or await _timed_out(journal, terms.timeout)
        made |= {files.repair.cause} if files.repair else set()
        journal.record(repair=None)
        verdict = await checkout.land(request.command)
        repair = policy.repair_after(verdict, made, terms.repairs - len(journal.report.repairs))
        if not isinstance(verdict, Rejected):
            return verdict
        if repair is None:
            return verdict.otherwise or verdict
        if halt := await journal.turn_to_spend():
            journal.record(repair=repair)  # for the attempt that goes on from here
            return halt
        await journal.begin_repair(repair, verdict.reason, terms.repairs)
        files = await checkout.lay_out(repair)
    return files


async def _timed_out(journal: Journal, timeout: float) -> Rejected:
    _, said = await journal.said()  # it may have given its cost to `warp complete`
    journal.spend(Spending.of(said).corrected_by(journal.tab.step))
    return Rejected(f"timed out after {spell_duration(round(1000 * timeout))}", journal.log.end())


def _request(journal: Journal, files: Files, terms: Terms) -> Request:
    claim, caller, repair = journal.claim, journal.agent.caller, journal.report.repair
    variables = terms.environment | files.variables
    variables |= {
        "WARP_AGENT": caller.agent,
        "WARP_LOOP": caller.loop or "",
        "WARP_AFFINITY_SCOPE": caller.scope or "",
        "WARP_TICKET": claim.id,
        "WARP_CLAIM": claim.claim,
        "WARP_PARENT": claim.parent_id or "",
        "WARP_PROFILE": journal.agent.profile.name,
        "WARP_WARM": "1" if terms.is_warm else "0",
        "WARP_PREVIOUS_TICKET": claim.previous.id if claim.previous and terms.is_warm else "",
        "WARP_WORKER": str(journal.worker),
        "WARP_CONTEXT_DIR": str(terms.context_dir),
        "WARP_RESULT": str(journal.receipt.result_file),
        "WARP_EARLIER_WORK": "1" if files.earlier_work else "0",
        "WARP_REPAIR": repair.cause if repair else "",
        "WARP_BASE": files.base,
    }
    rejected = claim.rejected and jsonable(claim.rejected) | {"diff": files.rejected_diff}
    command = Command(
        directory=files.directory,
        environment={
            name: text for name, text in variables.items() if text or name not in _UNSET_IF_EMPTY
        },
        log=journal.log,
        stdin=to_json(jsonable(claim) | {"repair": repair, "rejected": rejected}).encode() + b"\n",
    )
    return Request(
        command=command,
        repair=repair,
        earlier_work=files.earlier_work,
        subjects=files.subjects,
        rejected_diff=files.rejected_diff,
        scratch=files.scratch,
    )
