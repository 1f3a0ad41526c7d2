"""Rules for the queue as a whole: settings, pausing, and work that falls due."""

from dispatcher.rules import Emit
from events import facts, requests
from events.replies import Done
from events.values import Millis
from projections.state import State

_RESTS_PER_SLICE = 1000


def configure(state: State, ask: requests.Configure, now: Millis, emit: Emit) -> Done:
    if getattr(state.settings, ask.key) != ask.value:
        emit(facts.SettingChanged(ask.key, ask.value))
    return Done()


def pause(state: State, ask: requests.Pause, now: Millis, emit: Emit) -> Done:
    if not state.paused:
        emit(facts.Paused())
    return Done()


def resume(state: State, ask: requests.Resume, now: Millis, emit: Emit) -> Done:
    if state.paused:
        emit(facts.Resumed())
    return Done()


def announce(state: State, ask: requests.Announce, now: Millis, emit: Emit) -> Done:
    emit(facts.RunAnnounced(ask.run))
    return Done()


def catch_up(state: State, now: Millis, emit: Emit) -> None:
    for _ in range(_RESTS_PER_SLICE):
        if not state.rests or state.rests[0][0] > now:
            break
        emit(facts.RestEnded(state.rests[0][1]))
    if state.cascading:
        emit(facts.CascadeContinued())
