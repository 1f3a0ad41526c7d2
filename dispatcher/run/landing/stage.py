"""What the stages of `--land` have in common."""

from dispatcher.run.landing.landing import Landing
from dispatcher.run.stage import Stage


class LandingStage(Stage):
    def __init__(self, landing: Landing) -> None:
        super().__init__(landing.run)
        self.landing = landing


def describe_conflict(paths: list[str]) -> str:
    """For the agent that is to resolve it."""
    files = "".join(f"  {path}\n" for path in paths)
    return (
        f"Your work is in conflict in:\n{files}"
        "Resolve each so that both sides' purposes hold, and leave no conflict markers. A file "
        "without markers is binary, or was deleted or renamed on one side. You need not commit."
    )
