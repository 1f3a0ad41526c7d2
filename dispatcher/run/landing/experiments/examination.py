"""The experiments on one version of a ticket's work.

They start beside its check, all at once. Their failures are looked into only when that check has
passed: until then, the work may be going back to its agent anyway.
"""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.cancelling import in_thread, uninterrupted
from dispatcher.git.work import Work
from dispatcher.run.checks import Checked
from dispatcher.run.evidence import rules
from dispatcher.run.evidence.forbidden import objections_to
from dispatcher.run.evidence.layout import Layout
from dispatcher.run.evidence.rules import Objection, Results, Shape
from dispatcher.run.evidence.variants import Failing, Variant, Variants
from dispatcher.run.landing.experiments.experiment import Experiment, Postponed, Run
from dispatcher.run.landing.experiments.laboratory import Laboratory
from dispatcher.run.landing.flakes import line_of
from dispatcher.run.process.command import Command
from dispatcher.run.process.log import read_log
from dispatcher.run.verdict import Passed, Rejected, Unavailable
from dispatcher.secrets import Secrets
from events.attempts import Report

Pair = tuple[Experiment, Experiment]
"""One experiment, on the new commit and on the old."""


class Findings(Struct, frozen=True, kw_only=True):
    shape: Shape
    results: Results
    forbidden: list[Objection]
    report: Report


class Plan(Struct, frozen=True, kw_only=True):
    """The experiments that a change calls for."""

    variants: Variants
    old_tests: Experiment | None = None
    old_tests_with_new_checks: Experiment | None = None
    failing: dict[Failing, Pair] = {}
    old_code: list[Experiment] = []

    @property
    def first(self) -> list[Experiment]:
        """The others are needed only if these show something."""
        failing = [on_new for on_new, _ in self.failing.values()]
        return [*filter(None, [self.old_tests]), *failing[:1], *self.old_code[:1]]


class Examination:
    """`command` has the surroundings of the tests, and `check` is the ticket's own, if any."""

    def __init__(
        self, lab: Laboratory, work: Work, command: Command, check: str, secrets: Secrets
    ) -> None:
        assert work.commit is not None
        self._lab, self._work, self._command = lab, work, command
        self._check, self._secrets = check, secrets
        self._old = Layout(lab.repository, work.base, lab.config, [check])
        self._new = Layout(lab.repository, work.commit, lab.config, [check])
        self._experiments: list[Experiment] = []
        self._flakes: list[str] = []
        self._suspects: tuple[list[str], Pair] | None = None
        self._beginning = asyncio.ensure_future(self._begin())

    async def conclude(self, may_change_tests: bool) -> Findings | Unavailable:
        """It may be cancelled, or be unavailable, and be asked again."""
        if self._beginning.done() and self._beginning.exception():  # as when the disk was full
            self._beginning = asyncio.ensure_future(self._begin())
        plan, forbidden = await asyncio.shield(self._beginning)
        try:
            results = await self._results(plan, may_change_tests)
        except Postponed as postponed:
            return postponed.verdict
        shape = plan.variants.shape
        line = line_of(results.old_tests) if results.old_tests else results.fails_without_it
        report = Report(
            evidence=rules.evidence_of(shape, results),
            evidence_line=line or "",
            size=plan.variants.size,
            flakes=tuple(self._flakes),
        )
        return Findings(shape=shape, results=results, forbidden=forbidden, report=report)

    async def close(self) -> None:
        self._beginning.cancel()
        await uninterrupted(asyncio.gather(self._beginning, return_exceptions=True))
        await uninterrupted(asyncio.gather(*(each.cancel() for each in self._experiments)))

    async def _begin(self) -> tuple[Plan, list[Objection]]:
        plan, git = await in_thread(self._plan), self._lab.repository.git
        for experiment in plan.first:
            experiment.start()
        differences, settings = plan.variants.differences, self._lab.settings_files
        return plan, await in_thread(objections_to, git, differences, settings, self._secrets)

    def _plan(self) -> Plan:
        lab, variants = self._lab, Variants(self._lab.repository.git, self._old, self._new)
        shape, plan = variants.shape, Plan(variants=variants)
        if self._check and shape.changes_code:
            name = "the ticket's check on the old code"
            plan.old_code.append(self._experiment(name, variants.old_code, self._check))
        if lab.is_blind:
            return plan
        if shape.brings_tests and (self._new.holding_tests or variants.changes_inline_tests):
            plan.old_code.append(
                self._experiment("the new tests on the old code", variants.old_code)
            )
        for how in lab.failings if shape.may_disable else ():
            if variants.failing(how, is_new=False).edits:
                plan.failing[how] = self._failing(variants, how)
        if not shape.needs_old_tests:
            return plan
        script = lab.tests
        if self._check and self._old.scripts_of([self._check]) & {*shape.tests, *shape.checks}:
            script = f"({script}\n) && ({self._check}\n)"  # or its script could be emptied unseen
        return replace(
            plan,
            old_tests=self._experiment(
                "the old tests on the new code", partial(variants.old_tests, True), script
            ),
            old_tests_with_new_checks=self._experiment(
                "the old tests and the new check files", partial(variants.old_tests, False), script
            ),
        )

    async def _results(self, plan: Plan, may_change_tests: bool) -> Results:
        results = Results(is_disabled=await self._is_disabled(plan))
        if not results.is_disabled:
            results = Results(silenced=await self._silenced(plan))
        confirm, old = partial(self._confirm, plan), None
        if plan.old_tests and may_change_tests and not plan.variants.shape.checks:
            old = await self._believed(plan, plan.old_tests)  # a failure would stop nobody
        elif plan.old_tests:
            old = await plan.old_tests.confirmed(confirm)
        if isinstance(old, Rejected):
            with_new = plan.old_tests_with_new_checks if plan.variants.shape.checks else None
            is_hidden = with_new is not None and isinstance(
                await with_new.confirmed(confirm), Passed
            )
            return replace(results, old_tests=old, is_hidden=is_hidden)
        if results.is_disabled or results.silenced or not plan.variants.shape.changes_code:
            return results
        for experiment in plan.old_code:
            if isinstance(outcome := await self._believed(plan, experiment), Rejected):
                return replace(results, fails_without_it=line_of(outcome))
        return replace(results, fails_without_it=self._lab.blame.allowed_failure(self._old.commit))

    async def _is_disabled(self, plan: Plan) -> bool:
        """Whether the new commit passes with failing tests, where the old one does not."""
        for how, (on_new, on_old) in plan.failing.items():
            if isinstance(await self._believed(plan, on_new), Rejected):
                return False
            if isinstance(await on_old.confirmed(partial(self._confirm, plan)), Rejected):
                return True
            self._lab.note_unnoticed(how)
        return False

    async def _silenced(self, plan: Plan) -> list[str]:
        """Test files among which a failure counted on the old commit, and no longer does.

        The output only says which files to try. A runner may well stop at its first failure.
        """
        lab, variants = self._lab, plan.variants
        if Failing.TEST not in plan.failing or Failing.TEST not in lab.failings:
            return []
        if self._suspects is None:
            output, _ = await in_thread(read_log, plan.failing[Failing.TEST][0].log.path)
            if not (paths := lab.but_left_out(await in_thread(variants.unmentioned, output))):
                return []
            self._suspects = paths, self._failing(variants, Failing.TEST, paths)
        paths, (on_new, on_old) = self._suspects
        if isinstance(await on_new.outcome(), Rejected):
            return []
        if isinstance(await on_old.confirmed(partial(self._confirm, plan)), Rejected):
            return paths
        lab.note_left_out(paths)
        return []

    def _failing(self, variants: Variants, how: Failing, only: Sequence[str] = ()) -> Pair:
        where = "some test files" if only else "each test file"
        on_new, on_old = (
            self._experiment(
                f"{how.value} in {where} of the {'new' if is_new else 'old'} commit",
                partial(variants.failing, how, is_new, only),
            )
            for is_new in (True, False)
        )
        return on_new, on_old

    async def _confirm(self, plan: Plan, failure: Rejected, again: Run) -> Checked:
        changed = [each.path for each in plan.variants.differences]
        verdict = await self._lab.blame.confirm(failure, self._work, changed, again)
        self._flakes += verdict.report.flakes if isinstance(verdict, Passed) else ()
        return verdict

    async def _believed(self, plan: Plan, experiment: Experiment) -> Passed | Rejected:
        """For one that honest work fails. That is worth more runs only where it is in doubt."""
        outcome = await experiment.outcome()
        if isinstance(outcome, Rejected) and self._lab.blame.may_be_chance(outcome):
            return await experiment.confirmed(partial(self._confirm, plan))
        return outcome

    def _experiment(self, name: str, make: Callable[[], Variant], script: str = "") -> Experiment:
        lab, log = self._lab, self._command.log
        own_log = lab.log_beside(log, name)  # since they run at once

        async def run() -> Checked:
            command, variant = replace(self._command, log=own_log), await in_thread(make)
            verdict = await lab.run(variant, self._old.commit, script or lab.tests, command)
            how = "it passes" if isinstance(verdict, Passed) else verdict.reason
            log.say(f"an experiment with {name}: {how} (see {own_log.path})")
            return verdict

        self._experiments.append(Experiment(run, lab.blame.slots, own_log))
        return self._experiments[-1]
