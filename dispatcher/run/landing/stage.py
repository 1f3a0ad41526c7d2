"""What the stages of `--land` have in common."""

from dispatcher.run.landing.landing import Landing
from dispatcher.run.stage import NeedsRepair, Stage


class LandingStage(Stage):
    def __init__(self, landing: Landing) -> None:
        super().__init__(landing.run)
        self.landing = landing


def conflict(paths: list[str]) -> NeedsRepair:
    files = "".join(f"  {path}\n" for path in paths)
    output = (
        f"Your work is in conflict in:\n{files}"
        "Resolve each so that both sides' purposes hold, and leave no conflict markers. A file "
        "without markers is binary, or was deleted or renamed on one side. You need not commit."
    )
    return NeedsRepair("conflict", f"a conflict in {', '.join(paths)}", output)
