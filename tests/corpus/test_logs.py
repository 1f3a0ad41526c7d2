"""Logs written by this version and earlier ones must keep their meaning."""

import tomllib
from pathlib import Path
from typing import get_args

import pytest

from dispatcher.explain.describing import describe
from dispatcher.explain.moments import parse_moment
from dispatcher.explain.replay import replay_export
from dispatcher.presenting import jsonable
from events.facts import Event
from events.times import as_datetime
from tests.audit.scenes import read_export

LOGS = sorted((Path(__file__).parent / "logs").glob("*.jsonl"))
each_log = pytest.mark.parametrize("log", LOGS, ids=lambda path: path.stem)


def expected(log):
    return tomllib.loads(log.with_suffix(".toml").read_text(encoding="utf-8"))


def until(time):
    return f"until {as_datetime(time):%T}"


def test_every_type_of_event_is_in_a_log_and_has_a_line():
    lines = {}
    for log in LOGS:
        with log.open("rb") as file:
            lines |= {type(record.event): describe(record) for record in read_export(file)}
    assert set(lines) == set(get_args(Event)), "export a new log that holds the new type"
    assert not [line for line in lines.values() if "None" in line or "UNSET" in line]


@each_log
def test_it_replays_to_the_same_moments(log):
    for moment in expected(log)["moments"]:
        for agent, ready in moment["ready"].items():
            with log.open("rb") as file:
                then = replay_export(file, parse_moment(moment["at"], 0), agent)
            assert [line.id for line in then.ready] == ready, (moment["at"], agent)
        warm = [f"{a.agent_id} in {a.parent_id} {until(a.expires_at)}" for a in then.affinities]
        assert warm == moment["warm"]
        assert [f"{h.id} for {h.held_by} {until(h.until)}" for h in then.holds] == moment["held"]
        assert [f"{claim.id} by {claim.agent}" for claim in then.claims] == moment["claimed"]
        assert then.paused == moment.get("paused", False)


@each_log
def test_it_restores_to_the_same_tickets_and_reasons(log, real_queue):
    real_queue.shell.run("restore", log)
    operator, end = real_queue.operator, expected(log)

    tickets = {ticket["id"]: ticket for ticket in jsonable(operator.tickets())}
    assert list(tickets) == list(end["tickets"])
    for name, fields in end["tickets"].items():
        assert {field: tickets[name][field] for field in fields} == fields
    settings = operator.read(lambda stored, _: stored.settings)
    assert {key: getattr(settings, key) for key in end["settings"]} == end["settings"]
    for ticket, reasons in end["why"].items():
        assert [claim.reason for claim in operator.why(ticket).claims] == reasons
    for ticket, attempts in end["attempts"].items():
        found = tickets[ticket]["attempts"]
        assert [[each["outcome"], each["cost_usd"] or 0] for each in found] == attempts
