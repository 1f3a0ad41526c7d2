"""`--guard` over one attempt: whether each version of its work may land."""

import contextlib
from collections.abc import AsyncIterator

from msgspec.structs import replace

from dispatcher.cancelling import in_thread
from dispatcher.git import trees
from dispatcher.git.work import Work
from dispatcher.run.evidence import rules
from dispatcher.run.evidence.kinds import Kind
from dispatcher.run.evidence.layout import Layout
from dispatcher.run.evidence.variants import Variants
from dispatcher.run.journal import Journal
from dispatcher.run.landing.experiments.examination import Examination, Findings
from dispatcher.run.landing.experiments.laboratory import Laboratory
from dispatcher.run.process.command import Command
from dispatcher.run.verdict import Passed, Unavailable, Verdict
from events.attempts import Attempt, Report

_EVIDENCE = ("evidence", "evidence_line", "changed_tests", "size")


class Guard:
    def __init__(self, lab: Laboratory, journal: Journal) -> None:
        self.is_approved = False
        self._lab, self._journal, self._git = lab, journal, lab.repository.git
        self._examination: Examination | None = None
        self._stopped: tuple[str, Findings] | None = None  # the last diff that might not land

    async def take_up(self, earlier: Attempt, finished: str | None) -> None:
        """An earlier attempt's work. Its `finished` commit is approved only as it was shown."""
        journal, approved = self._journal, self._journal.claim.approved
        journal.record(changed_tests=earlier.changed_tests)
        if finished and approved and approved == await self._digest(finished):
            self.is_approved = True
            self.carry_over(earlier)
            journal.log.say("a person has approved this work")

    def carry_over(self, report: Report) -> None:
        self._journal.record(**{name: getattr(report, name) for name in _EVIDENCE})

    def forget_approval(self) -> None:
        """An agent is about to change the work."""
        self.is_approved = False

    @contextlib.asynccontextmanager
    async def examining(self, work: Work, command: Command) -> AsyncIterator[None]:
        """The experiments run during the block, on work that has just been committed."""
        await self._begin(work, command)
        try:
            yield
        finally:
            examination, self._examination = self._examination, None
            if examination is not None:
                await examination.close()

    async def _begin(self, work: Work, command: Command) -> None:
        journal = self._journal
        if self._lab.guard == "off" or self.is_approved or work.commit is None:
            return
        # A repair may only have given a reason.
        if self._stopped and self._stopped[0] == await self._digest(work.commit):
            return
        self._stopped = None
        secrets = journal.log.secrets
        self._examination = Examination(self._lab, work, command, journal.claim.check, secrets)

    async def judge(self, work: Work) -> Verdict:
        """Once the work has passed its check."""
        journal = self._journal
        findings = self._stopped and self._stopped[1]
        if self._examination is not None:
            may_change_tests = bool(journal.report.changed_tests) and self._lab.guard != "strict"
            concluded = await self._examination.conclude(may_change_tests)
            if isinstance(concluded, Unavailable):
                return concluded
            findings = concluded
        if not findings or self.is_approved or work.commit is None:
            return Passed()
        found = replace(findings.report, changed_tests=journal.report.changed_tests)
        journal.note_flakes(found.flakes)
        objection = rules.objection_to(findings.shape, findings.results, found)
        objections = [*filter(None, [objection]), *findings.forbidden]
        if not (why := rules.why_not(objections, found, self._lab.guard == "strict")):
            self.carry_over(found)
            return Passed()
        self._stopped = await self._digest(work.commit), findings
        found = replace(found, branch=self._lab.config.land or "")
        return rules.stop(why, objections, found, self._stopped[0])

    async def shield_reviewer(self, work: Work) -> None:
        """The commit is checked out, and must not choose what judges it."""

        def put_back(commit: str) -> None:
            lab = self._lab
            old, new = (Layout(lab.repository, each, lab.config) for each in (work.base, commit))
            if edits := Variants(self._git, old, new).old_reviewer().edits:
                trees.edit_files(work.worktree, commit, edits)

        if work.commit is not None:
            await in_thread(put_back, work.commit)

    async def note_kept_both(self, work: Work) -> None:
        def is_in_code() -> bool:
            sorter = Layout(self._lab.repository, work.base, self._lab.config).sorter
            return any(
                sorter.kind(it) in (Kind.CODE, Kind.TEST, Kind.CHECK) for it in work.kept_both
            )

        if work.kept_both:
            in_code = await in_thread(is_in_code)
            self._journal.record(kept_both=tuple(work.kept_both), kept_both_in_code=in_code)

    async def _digest(self, commit: str) -> str:
        return await in_thread(trees.digest_of, self._git, commit)
