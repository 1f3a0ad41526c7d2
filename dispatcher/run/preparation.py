"""Before a run claims anything: check the machine, import the backlog, and take its locks."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from dispatcher.client.claim import kept_lease
from dispatcher.client.sync_client import Client
from dispatcher.client.transport.link import locate, queue_keys
from dispatcher.doctor import examine, require
from dispatcher.git.program import Git
from dispatcher.run.agent import Agent
from dispatcher.run.backlog import Backlog
from dispatcher.run.config import Config
from dispatcher.run.control import Control
from dispatcher.run.process.launcher import Launcher
from dispatcher.run.receipts import Receipts
from dispatcher.run.sandbox.choice import sandbox_for
from dispatcher.run.workspace import Workspace
from events.errors import BadInput, Refused
from events.values import Millis


class Prepared(Struct, frozen=True, kw_only=True):
    """`at` is by the queue's clock. Closing `held` lets go of all the rest."""

    workspace: Workspace
    launcher: Launcher
    receipts: Receipts
    lease: float
    at: Millis
    held: contextlib.ExitStack


def prepare(
    config: Config, agents: Sequence[Agent], backlog: Backlog, control: Control
) -> Prepared:
    """It blocks."""
    queue, is_landing = queue_keys(config.queue).queue, bool(config.land)
    config.check_driver_options(any(it.driver for agent in agents for it in agent.profiles))
    with contextlib.ExitStack() as held:
        workspace = Workspace(locate(config.url), queue, control.secrets)
        workspace.create()
        sandbox = sandbox_for(config, agents, workspace, control)
        if sandbox is not None:
            held.callback(sandbox.close)
        launcher = Launcher(sandbox)  # early, so commands keep the user's own limits
        held.callback(launcher.close)
        machine = examine(config.url, queue, config.workers, is_landing, [workspace.logs])
        for warning in require(machine):
            control.notice(warning)
        if not is_landing:
            folders = list(map(config.directory, range(config.workers)))
            for folder in {Path(), *folders}:
                workspace.secrets.look_in(Git(folder))
            shared = config.worker_dir is not None and Path(config.worker_dir) == Path()
            for directory in {each.resolve() for each in folders}:
                held.enter_context(workspace.working_in(directory, shared))
        client = held.enter_context(Client(config.url, queue, "", "", ""))
        backlog.open(client)
        receipts = held.enter_context(contextlib.closing(Receipts(workspace.root / "receipts")))
        for receipt in receipts.abandoned():
            with contextlib.suppress(BadInput, Refused):  # the queue no longer knows the claim
                client.send(receipt.as_request())
        return Prepared(
            workspace=workspace,
            launcher=launcher,
            receipts=receipts,
            lease=client.run(kept_lease(client.session, config.lease)),
            at=client.read(lambda _, seen: seen.now),
            held=held.pop_all(),
        )
