"""The stand-in decides the cost figures, so its cache and its agent are tested too."""

import pytest

from tests.standin.agent import answer, heading
from tests.standin.cache import Cache
from tests.standin.conversation import Block, Request


def request(*blocks):
    base = Block("base", "b" * 398, cache_here=True)
    made = [Block(kind, text.ljust(398), text) for kind, text in blocks]
    made[-1].cache_here = True
    return Request("model", [base, *made], {"Read"}, ".")


@pytest.mark.parametrize(
    ("keeps", "fork", "resume"), [("prefixes", 300, 400), ("ends", 100, 400), ("nothing", 100, 100)]
)
def test_what_each_cache_keeps_between_tickets(keeps, fork, resume):
    ticket = [("prompt", "one"), ("result", "reading"), ("result", "edit")]
    cache = Cache(keeps)

    assert [cache.send(request(*ticket[:n])) for n in (1, 2, 3)] == [
        (0, 200),
        (200, 100),
        (300, 100),
    ]
    assert cache.send(request(*ticket[:2], ("prompt", "two")))[0] == fork
    assert cache.send(request(*ticket, ("prompt", "three")))[0] == resume


def test_the_agent_reads_what_its_conversation_lacks_or_is_told_has_changed():
    script = "@know a.py\n@write b.py x"
    earlier = [("prompt", script), ("result", heading("a.py"))]

    assert answer(request(("prompt", script))).action == "read"
    assert answer(request(*earlier, ("prompt", script))).action == "write"
    assert answer(request(*earlier, ("prompt", f"a.py has changed\n{script}"))).action == "read"
