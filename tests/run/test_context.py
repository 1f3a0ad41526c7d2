import pytest
from msgspec.structs import replace

from dispatcher.run.agents.context import HISTORY, Offer, Point, Prices, Turn, choose, measure
from events.measures import Measures, Phase

MINUTE = 60_000
READING = Phase(turns=12, tokens=36_000, output=2_400)
WORK = Phase(turns=14, tokens=8_000, output=3_000)
FORK = Point(tokens=50_000, reading=READING)
END = Point(tokens=58_000, reading=READING)
FRESH = Measures(sent=14_000, cached=10_000, priming=READING, work=WORK)


def warm(context="fork", hit=True, reread=0.2, idle=0):
    point = FORK if context == "fork" else END
    return Measures(
        context=context,
        sent=point.tokens + 1_000,
        cached=point.tokens if hit else 10_000,
        carried=point.tokens,
        idle=idle,
        reading=READING,
        priming=READING.part(turns=max(reread, 0.56), tokens=reread),
        work=WORK,
    )


def chosen(*history, **offered):
    return choose(Offer(**{"fork": FORK, "resume": END} | offered), [FRESH, *history]).context


def test_the_first_ticket_of_an_epic_starts_fresh_and_the_next_forks():
    assert choose(Offer(), []).context == "fresh"
    assert chosen() == chosen(warm()) == "fork"
    assert choose(Offer(fork=FORK), []).context == "fork"


def test_a_missed_fork_leads_to_one_resume_and_then_to_fresh_starts():
    missed = warm(hit=False)
    assert chosen(missed) == "resume"
    assert chosen(missed, warm("resume")) == "resume"
    assert chosen(missed, warm("resume", hit=False)) == "fresh"


def test_the_empty_cache_of_a_nights_first_start_does_not_flatter_a_missed_fork():
    first, missed = replace(FRESH, cached=0), warm(hit=False)
    assert choose(Offer(fork=FORK), [first, missed]) == choose(Offer(fork=FORK), [FRESH, missed])


def test_a_fork_that_read_most_of_it_again_speaks_for_resuming_too():
    choice = choose(Offer(fork=FORK, resume=END), [FRESH, warm(reread=0.7)])
    assert choice.context == "fresh"
    assert "it would read 65% as much again" in choice.reason


def test_a_program_that_forks_only_at_the_end_resumes_while_that_is_short():
    assert chosen(fork=None) == "resume"
    assert chosen(warm("resume"), fork=None, resume=replace(END, tokens=110_000)) == "fresh"


def test_a_program_that_does_not_say_what_was_cached_is_not_given_the_benefit_of_the_doubt():
    assert chosen(replace(warm(), cached=None), resume=None) == "fresh"


def test_what_one_program_showed_is_not_held_against_another():
    assert chosen(warm(reread=0.9), program="other") == "fork"


@pytest.mark.parametrize("strategy", ["auto", "fork"])
def test_a_point_is_dropped_once_most_of_what_it_read_has_changed(strategy):
    def choice(changed):
        return choose(Offer(fork=replace(FORK, changed=changed)), [FRESH], strategy)

    assert choice(0.25).context == "fork"
    assert choice(0.51).context == "fresh"
    assert "has changed" in choice(0.51).reason


def test_a_miss_after_a_long_pause_is_not_held_against_a_prompt_fork():
    late = warm(hit=False, idle=20 * MINUTE)
    assert chosen(late, resume=None) == "fork"
    assert chosen(late, fork=replace(FORK, idle=30 * MINUTE), resume=None) == "fresh"


def test_a_cache_that_lasts_an_hour_is_found_out_and_used():
    paused = replace(FORK, idle=30 * MINUTE)
    assert chosen(warm(), fork=paused, resume=None) == "fork"
    assert chosen(warm(idle=30 * MINUTE), fork=paused, resume=None) == "fork"
    assert chosen(warm(), fork=replace(FORK, idle=300 * MINUTE), resume=None) == "fresh"


def test_long_work_makes_what_is_carried_too_dear_unless_cache_reads_are_cheap():
    history = [replace(each, work=replace(WORK, turns=200)) for each in (FRESH, warm())]
    assert choose(Offer(fork=FORK), history).context == "fresh"
    assert choose(Offer(fork=FORK, prices=Prices(cache_read=0.01)), history).context == "fork"


def test_no_more_than_two_attempts_find_out_whether_a_warm_start_pays():
    assert chosen(resume=None, under_way=("fork", "fresh")) == "fork"
    assert chosen(under_way=("fork", "fork")) == chosen(warm(hit=False), warm(hit=False)) == "fresh"
    assert chosen(warm(), under_way=("fork",) * 8) == "fork"


def test_forking_is_tried_now_and_then_and_taken_up_again_once_the_cache_is_back():
    history = [FRESH]

    def forks(tickets, hit):
        for _ in range(tickets):
            context = choose(Offer(fork=FORK), history).context
            history.append(warm(hit=hit) if context == "fork" else FRESH)
        return sum(each.context == "fork" for each in history[-tickets:])

    assert forks(12, hit=False) == 1
    assert 2 <= forks(2 * HISTORY, hit=False) <= 10
    forks(50, hit=True)
    assert forks(20, hit=True) == 20
    assert forks(40, hit=False) < 20


@pytest.mark.parametrize("strategy", ["fresh", "fork", "resume"])
def test_a_context_that_was_asked_for_is_taken_whatever_it_costs(strategy):
    history = [FRESH, warm(reread=1)]
    assert choose(Offer(fork=FORK, resume=END), history, strategy).context == strategy
    assert choose(Offer(), history, strategy).context == "fresh"


def test_measures_that_are_all_zero_choose_fresh():
    nothing = Point(tokens=0, reading=Phase())
    history = [Measures(), Measures(context="fork")]
    assert choose(Offer(fork=nothing, resume=nothing), history).context == "fresh"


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
