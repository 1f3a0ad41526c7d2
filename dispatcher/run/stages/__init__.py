"""The stages of an attempt, in their order."""

from dispatcher.run.run import Run
from dispatcher.run.stage import Hooks, Stage
from dispatcher.run.stages.verify import VerifyStage


def stages_for(run: Run, command: Stage) -> list[Hooks]:
    return [command, VerifyStage(run)] if run.options.verify else [command]
