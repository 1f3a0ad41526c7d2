"""Among cold tickets that otherwise tie, one that others wait for goes first."""


def test_ready_next_and_why_agree_on_the_ticket_that_another_waits_for(queue):
    queue.add("docs")
    queue.add("schema")
    queue.add("ui", after=["schema"])
    assert queue.ready("ada") == ["schema", "docs"]
    assert queue.next("ada").id == "schema"
    told = queue.operator.why("schema")
    assert told.reason == "awaited"
    assert "another ticket waited for it, and none for the runner-up, docs" in str(told)


def test_a_ticket_goes_back_to_its_place_when_nobody_waits_for_it_any_more(queue):
    queue.add("docs")
    queue.add("schema")
    queue.add("ui", after=["schema"])
    queue.operator.edit("ui", after=[])
    assert queue.ready("ada") == ["docs", "schema", "ui"]
