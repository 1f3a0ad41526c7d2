"""Routing stories as data: add a file to `stories/` and it runs.

A story has `tickets` (added first), `epics` and `steps`. A step's first key says what happens or
what must be so, and `by` who does it. `refused` expects that refusal; `why`, that reason.
"""

import tomllib
from pathlib import Path

import pytest

from dispatcher import WarpError
from events import requests
from events.times import parse_duration

STORIES = sorted((Path(__file__).parent / "stories").glob("*.toml"))


class Steps:
    def __init__(self, queue, by=None, scope=None):
        self.queue, self.by, self.client = queue, by, queue.client(by, scope)

    def __getattr__(self, name):
        """`claim`, `complete`, `release` and `edit` are the client's own."""
        return getattr(self.client, name)

    def add(self, ticket, **fields):
        self.queue.add(ticket, **fields)

    def ship(self, ticket):
        self.client.complete(self.client.claim(ticket))

    def wait(self, duration):
        self.queue.advance(seconds=parse_duration(duration) / 1000)

    def clear(self, affinity):
        self.client.send(requests.ClearAffinity(*affinity.split(" in ")))

    def next(self, ticket, why=None):
        assert self.client.next().id == ticket
        assert why in (None, self.client.why(ticket).reason)

    def look(self, top):
        assert self.client.ready()[0].id == top

    def ready(self, tickets):
        assert [line.id for line in self.client.ready(peek=True)] == tickets

    def warm(self, affinities):
        assert sorted(" in ".join(pair) for pair in self.queue.warm()) == affinities

    def missed(self, ticket, why):
        assert self.client.why(ticket, not_=self.by).not_.reason == why


def take(queue, by=None, scope=None, refused=None, **step):
    verb = next(iter(step))
    act, subject = getattr(Steps(queue, by, scope), verb), step.pop(verb)
    if refused is None:
        act(subject, **step)
        return
    with pytest.raises(WarpError) as refusal:
        act(subject, **step)
    assert refusal.value.code == refused


def play(real_queue, story):
    for ticket in story.get("tickets", ()):
        real_queue.add(**ticket)
    for epic, children in story["epics"].items():
        real_queue.advance(seconds=1)  # so that what is listed first is older
        real_queue.epic(epic, children)
    for number, step in enumerate(story["steps"], 1):
        try:
            take(real_queue, **step)
        except (AssertionError, WarpError) as error:
            error.add_note(f"{story['story']}\nStep {number}: {step}")
            raise


@pytest.mark.parametrize("policy", ["spread", "affinity"])
@pytest.mark.parametrize("path", STORIES, ids=lambda path: path.stem)
def test_story(real_queue, path, policy):
    real_queue.set(policy=policy)
    play(real_queue, tomllib.loads(path.read_text(encoding="utf-8")))
