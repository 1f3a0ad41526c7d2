"""In the sandbox, an agent has no say in how its work is judged."""

from events.attempts import Outcome
from events.requests import Settle, Take
from events.values import Caller

TRIES = """
refused() { if "$@"; then echo "allowed: $*"; exit 1; fi; }
refused warp approve held
refused env -u WARP_AGENT -u WARP_SANDBOX sh -c 'cd "$WARP_CHECKOUT" && warp approve held'
refused warp edit a --check true
refused warp add Part --parent a --check true
refused sh -c 'echo "- [ ] More" >> "$WARP_CHECKOUT/plan.md"'
refused sh -c 'echo true > "$WARP_CHECKOUT/review.sh"'
refused ls "$WARP_CHECKOUT"/.git/warp-last-runs/*
echo true > review.sh
"""


def test_it_cannot_approve_give_itself_a_check_or_change_its_reviewer(machine):
    client, run = machine.client, Caller("run")
    machine.repo.commit({"review.sh": "echo The branch reviews; exit 1\n", "plan.md": "# Plan\n"})
    claim = client.send(Take(run, client.add("Held", id="held"), supervised=True))
    client.send(Settle(run, "held", claim.claim, Outcome.ASKED, question="Approve?", approval="d"))

    machine.run(TRIES, "--review", "sh review.sh", expect=1)

    assert "The branch reviews" in machine.show()["attempts"][0]["output"]
    assert [(it.check, it.approved) for it in client.tickets()] == [("", "")] * 3
