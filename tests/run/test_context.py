import pytest
from msgspec.structs import replace

from dispatcher.run.agents.context import REMEMBERED, Offer, Point, Turn, choose, measure
from events.measures import Measures, Phase

MINUTE = 60_000
READING = Phase(turns=12, tokens=36_000, output=2_400)
WORK = Phase(turns=14, tokens=8_000, output=3_000)
FORK = Point(tokens=50_000, reading=READING)
FRESH = Measures(sent=14_000, cached=10_000, priming=READING, work=WORK)


def fork(hit=True, reread=0.2, idle=0):
    return Measures(
        context="fork",
        sent=FORK.tokens + 1_000,
        cached=FORK.tokens if hit else 10_000,
        carried=FORK.tokens,
        idle=idle,
        reading=READING,
        priming=READING.part(turns=0.56, tokens=reread),
        work=WORK,
    )


def chosen(*history, **offered):
    return choose(Offer(**{"fork": FORK} | offered), history).context


def test_an_epic_is_primed_for_three_tickets_and_then_forked_to_its_last():
    assert chosen(fork=None, open_tickets=2) == "fresh"
    assert chosen(fork=None, open_tickets=3) == "fork"
    assert chosen(fork(), open_tickets=1) == "fork"


@pytest.mark.parametrize(
    ("loss", "cause"), [(fork(hit=False), "cache"), (fork(reread=0.6), "21,600 tokens")]
)
@pytest.mark.parametrize("offer", [Offer(fork=FORK), Offer(open_tickets=12)])
def test_one_fork_that_does_not_pay_ends_forking_and_priming(offer, loss, cause):
    choice = choose(offer, [fork(), fork(), loss])
    assert choice.context == "fresh"
    assert cause in choice.reason


def test_a_fork_that_was_not_seen_to_edit_shows_only_whether_it_hit_the_cache():
    unseen = replace(fork(reread=3), work=Phase())
    assert chosen(unseen) == "fork"
    assert chosen(fork(reread=0.6), unseen) == "fresh"
    assert chosen(replace(unseen, cached=0)) == "fresh"


def test_a_program_that_does_not_say_what_was_cached_is_judged_by_its_reading():
    assert chosen(replace(fork(), cached=None)) == "fork"
    assert chosen(replace(fork(reread=0.6), cached=None)) == "fresh"


def test_a_few_tokens_are_no_loss_however_short_the_priming():
    short = replace(fork(), reading=Phase(turns=1, tokens=200), priming=Phase(turns=1, tokens=300))
    assert chosen(replace(short, cached=short.carried - 1_000)) == "fork"


def test_what_one_agent_showed_is_not_held_against_another():
    assert chosen(fork(hit=False), program="other") == "fork"
    assert chosen(fork(hit=False), *[replace(FRESH, program="other")] * 50) == "fresh"


def test_one_miss_after_a_pause_is_excused_but_not_two_running():
    late = fork(hit=False, idle=20 * MINUTE)
    assert chosen(late) == chosen(late, fork(), late) == "fork"
    assert chosen(late, late) == "fresh"


def test_forking_is_tried_now_and_then_and_taken_up_again_once_it_pays():
    history = []

    def forks(tickets, hit):
        for _ in range(tickets):
            history.append(fork(hit) if chosen(*history) == "fork" else FRESH)
        return sum(each.context == "fork" for each in history[-tickets:])

    assert forks(3 * (REMEMBERED + 1), hit=False) == 3
    assert forks(20, hit=True) == 20
    assert forks(20, hit=False) == 1


@pytest.mark.parametrize("strategy", ["fresh", "fork", "resume"])
def test_a_context_that_was_asked_for_is_taken_whatever_it_costs(strategy):
    assert choose(Offer(resume=FORK), [fork(reread=1)], strategy).context == strategy
    assert choose(Offer(obstacle="It belongs to no epic."), [], strategy).context == "fresh"


def test_a_conversation_is_measured_on_each_side_of_its_first_edit():
    turns = [
        Turn(sent=51_000, cached=50_000, output=100, ended=4_000),
        Turn(sent=53_000, output=200, ended=9_000),
        Turn(sent=58_000, output=700, edits=True, ended=20_000),
        Turn(sent=59_000, output=300, ended=25_000),
    ]
    assert measure(turns, Offer(program="p", fork=replace(FORK, idle=7)), "fork") == Measures(
        program="p",
        context="fork",
        sent=51_000,
        cached=50_000,
        carried=50_000,
        idle=7,
        reading=READING,
        priming=Phase(turns=2, tokens=7_000, output=300, took=9_000),
        work=Phase(turns=2, tokens=1_300, output=1_000, took=16_000),
    )
    assert measure(turns[:2], Offer(), "fresh").work == Phase()
    assert measure([], Offer(), "fresh") is None
