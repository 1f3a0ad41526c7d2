"""What all the checkouts of a run have in common."""

from msgspec import Struct

from dispatcher.client.async_client import AsyncClient
from dispatcher.git.repository import Repository
from dispatcher.run.backlog import Backlog
from dispatcher.run.checks import Checks
from dispatcher.run.landing.blame import Blame
from dispatcher.run.landing.experiments.laboratory import Laboratory
from dispatcher.run.landing.landed_work import BranchWatch
from dispatcher.run.landing.lander import Lander
from dispatcher.run.landing.push_hook import PushHook
from dispatcher.run.landing.review import Reviewer
from dispatcher.run.landing.target import Target
from dispatcher.run.landing.worktrees import Worktrees


class Shared(Struct, frozen=True, kw_only=True):
    queue: str
    verify: str
    reviewers: list[Reviewer]
    repository: Repository
    target: Target
    worktrees: Worktrees
    lander: Lander
    push_hook: PushHook
    watch: BranchWatch
    blame: Blame
    lab: Laboratory
    checks: Checks
    backlog: Backlog
    client: AsyncClient
