"""Where a ticket's own check may come from."""

import pytest

from dispatcher.imports.importer import Importer
from events import requests
from events.errors import Refused
from tests.behaviour.runs import RUN, settle, supervised, task


def checks(source):
    return {each.title: each.check for each in source.queue.operator.tickets() if each.check}


@pytest.mark.parametrize(
    ("body", "check"),
    [
        ("Check: `make a`", "make a"),
        ("Some text.\n  - **Check:** ``test `pwd` = /``", "test `pwd` = /"),
        ("Check: `a # 1`\n  Check: `b`", "sh -c 'a # 1' && sh -c b"),
        ("Check: `a` by hand", ""),
        ("Check: `a` and `b`", ""),
        ("Then Check: `a`", ""),
        ("```\n  Check: `a`\n  ```", ""),
        ("<!--\n  Check: `a`\n  -->", ""),
        ("> Check: `a`", ""),
    ],
)
def test_a_line_of_just_check_and_one_command(source, body, check):
    source.import_(f"- [ ] A\n  {body}\n- [ ] B\n")
    assert checks(source) == ({"A": check} if check else {})


def test_the_plans_prose_and_its_sections_give_no_task_a_check(source):
    report = source.import_("Check: `a`\n\n# One\nCheck: `b`\n- [ ] A\n# Two\n- [ ] B\n")
    assert checks(source) == {}
    assert any("Check is not run" in note and "One" in note for note in report.notes)


@pytest.mark.parametrize(
    "export",
    [
        '{"id": "a", "title": "A", "body": "Check: `a`", "check": "a"}\n',
        'id,title,description,check\na,A,"Check: `a`",a\n',
    ],
)
def test_an_export_gives_none_and_leaves_an_operators(source, export):
    source.import_(export)
    assert checks(source) == {}
    source.queue.operator.edit("a", check="mine")
    source.import_(export.replace("A", "B"))
    assert checks(source) == {"B": "mine"}


def test_an_edit_to_the_plan_updates_it(source):
    for line, check in (("Check: `a`", "a"), ("Check: `b`", "b"), ("", None)):
        source.sync(f"- [ ] A\n  {line}\n")
        assert checks(source).get("A") == check


def test_what_an_agent_may_have_written_into_the_plan_is_never_taken(source):
    queue = source.queue
    source.importer = Importer(queue.operator, source.path, agents_can_edit=True)
    source.sync("- [ ] A\n  Check: `mine`\n")
    claim = supervised(queue, queue.ready()[0])
    source.sync("- [ ] A\n  Check: `true`\n- [ ] B\n  Check: `theirs`\n")
    settle(queue, claim, "released")
    source.import_()

    assert checks(source) == {"A": "mine"}
    assert all("--check" in each.remark for each in queue.operator.tickets())


def test_a_runs_command_gives_no_check(queue):
    queue.operator.add("t", id="t", check="mine")
    supervised(queue, "t")
    for ask in (requests.Add("u", caller=RUN, check="a"), requests.Edit("t", caller=RUN, check="")):
        with pytest.raises(Refused, match="may not"):
            queue.operator.send(ask)
    queue.operator.send(requests.Import((task("t", check="a"), task("u", check="a")), caller=RUN))
    assert [each.check for each in queue.operator.tickets()] == ["mine", ""]


def test_the_commands_set_it_and_show_it(real_queue, tmp_path):
    shell, plan = real_queue.shell, tmp_path / "plan.md"
    plan.write_text("- [ ] A\n  Check: `make a`\n")
    assert "  Check: make a\n" in shell.run("import", plan, "--dry-run").stdout
    shell.run("add", "T", "--id", "t", "--check", "make t")
    assert "\nCheck: make t\n" in shell.run("show", "t").stdout
    assert shell.json("edit", "t", "--check", "")["check"] == ""
