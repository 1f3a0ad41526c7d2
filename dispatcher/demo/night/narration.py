"""What `warp demo` says before and after its run."""

from collections.abc import Iterator

from dispatcher.demo.night import project
from dispatcher.demo.night.running import BRANCH
from dispatcher.explain.costs import saving_lines
from dispatcher.explain.outline import as_text
from dispatcher.explain.report import NightReport
from dispatcher.explain.report_outline import outline
from dispatcher.presenting import quoted


def opening(jobs: int, speed: int) -> Iterator[str]:
    yield f"A night's work in a throwaway repository, {speed} times as fast. The agents are"
    yield "scripted and their costs are modelled; git, the tests and warp are real."
    yield "Two tickets will conflict, one has a bug, and one test will fail once by chance."
    yield "One agent will break old code, and skip the test that shows it."
    yield ""
    yield f"$ cat {project.PLAN}"
    yield from quoted(project.plan())
    yield ""
    yield f"$ {_run(jobs, 'python -m unittest')} -- AGENT"


def closing(report: NightReport, jobs: int) -> Iterator[str]:
    yield ""
    yield "$ warp report"
    yield from as_text(outline(report, everything=True))
    yield ""
    yield "`warp stats` compares the kinds of start:"
    yield from (f"  {line}" for line in saving_lines(report.stats))
    yield ""
    yield "The costs above are modelled: nothing was spent. In a repository of your own:"
    yield f"  {_run(jobs, 'make test')} --with claude"


def _run(jobs: int, verify: str) -> str:
    return f"warp run --backlog {project.PLAN} --jobs {jobs} --land {BRANCH} --verify '{verify}'"
