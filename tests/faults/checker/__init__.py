"""Judges what a queue did. It reads plain JSON and imports nothing of warp's, so that a mistake
in warp's rules cannot also be a mistake in the verdict."""

from .board import Board
from .calls import judge_attempts, judge_calls, judge_leases
from .ending import judge_progress, judge_projections
from .history import History, Violation
from .routing import Referee

__all__ = ["History", "Violation", "judge", "outcomes"]


def judge(history):
    """Every promise or rule that the history breaks."""
    referee = Referee()
    in_log = list(referee.follow(history.log))
    of_calls = [*judge_calls(history), *judge_leases(history)]
    if not referee.understood:
        return in_log + of_calls
    ending = [*judge_projections(history, referee.board), *judge_progress(history, referee.board)]
    return in_log + of_calls + ending + list(judge_attempts(history, referee.board))


def outcomes(history):
    """How each attempt of a history ended."""
    board = Board()
    for record in history.log:
        board.apply(record["event"])
    return [outcome for outcome, _ in board.ended]
