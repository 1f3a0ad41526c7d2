from dispatcher.run.agents.reading import Reading, Stop
from events.measures import Phase

READING = Reading(
    10_000,
    tuple(
        Stop(mark=name, tokens=tokens, files=frozenset([name]))
        for name, tokens in [("a", 20_000), ("b", 30_000), ("c", 33_000), ("d", 36_000)]
    ),
)


def carried(reading):
    return "".join(stop.mark for stop in reading.carried)


def test_as_much_is_left_off_as_the_first_fork_read_for_itself():
    assert carried(READING) == "abcd"
    assert carried(READING.after_a_fork(Phase(turns=2, tokens=5_500), ["own"])) == "ab"
    assert carried(READING.after_a_fork(Phase(turns=2, tokens=0), [])) == "abcd"
    assert carried(READING.after_a_fork(Phase(turns=2, tokens=99_000), ["own"])) == "abcd"


def test_nothing_is_left_off_if_the_beginning_looks_more_like_what_the_fork_read():
    assert carried(READING.after_a_fork(Phase(turns=3, tokens=22_000), ["own"])) == "abcd"


def test_a_file_that_a_fork_missed_is_carried_again_for_good():
    reading = READING.after_a_fork(Phase(turns=2, tokens=6_000), ["own"]).after_a_fork(
        Phase(turns=2, tokens=9_000), ["own", "c"]
    )

    assert carried(reading) == "abc"
    assert carried(reading.after_a_fork(Phase(turns=2, tokens=20_000), ["a"])) == "abc"


def test_nothing_is_left_off_if_the_end_looks_unlike_what_the_fork_read():
    assert carried(READING.after_a_fork(Phase(turns=9, tokens=5_500), ["own"])) == "abcd"
