"""The stages of an attempt, in their order."""

from dispatcher.run.run import Run
from dispatcher.run.stage import Hooks, Stage
from dispatcher.run.stages.verify import VerifyStage


def stages_for(run: Run, command: Stage) -> list[Hooks]:
    """Modules that few runs need are loaded only for those."""
    stages: list[Hooks] = [command]
    if run.options.land:
        stages = _landing(run, command)
    elif run.options.verify:
        stages.append(VerifyStage(run))
    if run.options.worker_dir:
        from dispatcher.run.worker_dirs import WorkerDirs

        stages.append(WorkerDirs(run))
    if run.options.on_done:
        from dispatcher.run.on_done import OnDone

        stages.append(OnDone(run))
    return stages


def _landing(run: Run, command: Stage) -> list[Hooks]:
    from dispatcher.run.landing.landing import Landing
    from dispatcher.run.stages.commit import CommitStage
    from dispatcher.run.stages.land import LandStage
    from dispatcher.run.stages.review import ReviewStage
    from dispatcher.run.stages.worktree import WorktreeStage

    landing = Landing(run)
    review = [ReviewStage(landing)] if run.options.review else []
    stages = [WorktreeStage(landing), command, CommitStage(landing), *review, LandStage(landing)]
    return [*stages, landing]  # its checks are the slowest, so they come after the driver's
