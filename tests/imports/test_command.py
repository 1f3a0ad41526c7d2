"""`warp import` as it is typed."""

import contextlib
import os
import pty
import resource

from tests.harness import Shell

SHEET = "id,title,status,created_at\na,First,open,01/02/2026\nb,Second,Groomed,\n"
DAY_FIRST = ("--date-order", "day-first")


def test_stdin_a_dry_run_and_a_status_that_needs_mapping(real_queue):
    run = real_queue.shell.run
    assert run("import", "--dry-run", *DAY_FIRST, input=SHEET).stdout.splitlines() == [
        "a  First  [ready]",
        "b  Second  [unknown status 'groomed']",
        "2 added, 0 updated, 0 unchanged, 0 skipped (plain format).",
        "Blocked: 1 by their status at the source.",
        "Unknown statuses arrive as blocked: 'Groomed' (1). Map one with --map-status NAME=open.",
        "Dry run: nothing was changed. 1 would become ready:",
        "  a  P2  First",
    ]
    assert real_queue.records() == []

    assert run("import", "-", *DAY_FIRST, input=SHEET).stdout.endswith("1 ready in the queue.\n")
    run("import", "-", *DAY_FIRST, "--map-status", "groomed=open", input=SHEET)
    assert real_queue.ready() == ["a", "b"]


def test_bad_input_exits_2_and_adds_nothing(real_queue, tmp_path):
    shell = real_queue.shell
    error = shell.json("import", input=SHEET, expect=2)
    assert error["error"] == "ambiguous_date"
    assert error["message"].startswith("stdin, line 2: ")

    long = "id,title\n" + "".join(f"t{n},Ticket\n" for n in range(3000)) + "last,\n"
    assert "line 3002: The title is empty" in shell.run("import", input=long, expect=2).stderr
    assert "No such file" in shell.run("import", tmp_path / "missing", expect=2).stderr
    closed = shell.run("import", expect=2, preexec_fn=lambda: os.close(0))
    assert "The file is empty" in closed.stderr
    assert "NAME=STATUS" in shell.run("import", "--map-status", "x=later", expect=2).stderr
    assert real_queue.records() == []


def test_assigned_work_is_left_to_people_unless_asked_for(real_queue):
    issues = '[{"number": 7, "title": "Fix it", "assignees": [{"login": "ada"}]}]'
    assert "--include-assigned" in real_queue.shell.run("import", input=issues).stdout
    assert real_queue.ready() == []
    real_queue.shell.run("import", "--include-assigned", input=issues)
    assert real_queue.ready() == ["7"]


def test_a_long_import_shows_a_bar_on_a_terminal_and_nowhere_else(real_queue, tmp_path):
    path = tmp_path / "long.csv"
    path.write_text("id,title,body\n" + "".join(f"t{n},T,{'x' * 900}\n" for n in range(1200)))
    assert real_queue.shell.run("import", path, "--dry-run").stderr == ""

    screen, terminal = pty.openpty()
    shown = b""
    with real_queue.shell.start("import", path, stderr=terminal, env={"TERM": "xterm"}) as process:
        os.close(terminal)
        with contextlib.suppress(OSError):  # how Linux says that the terminal has closed
            while chunk := os.read(screen, 4096):
                shown += chunk
        os.close(screen)
        assert process.stdout.read().startswith("1200 added")
    assert b"Importing" in shown


def test_a_dry_run_shows_the_tree_before_there_is_a_store(tmp_path):
    plan = "# Bread\n1. [x] Weigh\n2. [ ] Mix\n3. [ ] Bake\n   - [ ] Rolls\n"
    (tmp_path / "plan.md").write_text(plan)
    shell = Shell({}, tmp_path)
    assert shell.run("import", "plan.md", "--dry-run").stdout.splitlines()[:5] == [
        "bread  Bread  [epic]",
        "  weigh  Weigh  [done]",
        "  mix  Mix  [ready]",
        "  bake  Bake  [epic; waits for mix]",
        "    rolls  Rolls  [waits with its parent]",
    ]
    answer = shell.json("import", "plan.md", "--dry-run", "--any-order")
    assert [ticket["id"] for ticket in answer["ready"]] == ["mix", "rolls"]
    assert [path.name for path in tmp_path.iterdir()] == ["plan.md"]


def test_a_dry_run_shows_what_became_of_the_other_boxes(tmp_path):
    (tmp_path / "plan.md").write_text(
        "## Task 1: Mix\n- [ ] Sift\n- [ ] Stir\n- [ ] Knead\n\nDone when:\n- [ ] No lumps\n"
        "## Out of scope\n- [ ] Cakes\n"
    )
    shell = Shell({}, tmp_path)
    assert shell.run("import", "plan.md", "--dry-run").stdout.splitlines()[:7] == [
        "task-1-mix  Task 1: Mix  [ready]",
        "Not tickets:",
        "  lines 2-4  steps in task-1-mix: 'Sift', 'Stir' and 1 more",
        "  line 7  criteria in task-1-mix, under 'Done when': 'No lumps'",
        "  line 9  skipped, under 'Out of scope': 'Cakes'",
        "1 added, 0 updated, 0 unchanged, 1 skipped (Markdown format).",
        "Skipped, under 'Out of scope': 'Cakes'.",
    ]
    assert shell.json("import", "plan.md", "--dry-run")["not_tickets"][3] == {
        "file": "plan.md",
        "line": 7,
        "title": "No lumps",
        "role": "criterion",
        "why": "under 'Done when'",
        "ticket_id": "task-1-mix",
    }


def test_columns_are_mapped_on_the_command_line(real_queue):
    run = real_queue.shell.run
    run("import", "--map-column", "Nr=id", "--map-column", "Was=Title", input="Nr,Was\n7,Backen\n")
    assert real_queue.show("7").title == "Backen"
    assert "HEADING=FIELD" in run("import", "--map-column", "Was=name", expect=2).stderr


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (1_000_000 * 1024,) * 2)


def test_input_past_the_limit_is_refused_under_a_memory_cap(real_queue, tmp_path):
    with open(huge := tmp_path / "huge.csv", "wb") as file:
        file.truncate(2 << 30)
    for name in (huge, "/dev/zero"):
        refusal = real_queue.shell.run("import", name, expect=2, preexec_fn=capped).stderr
        assert "passes the limit of 256 MB" in refusal


def test_a_file_under_the_limit_that_memory_cannot_hold_is_refused(real_queue, tmp_path):
    (path := tmp_path / "wide.json").write_bytes(
        b'{"id":"a","title":"A","notes":[' + b"[]," * 20_000_000 + b'[]],"issue_type":"task"}'
    )
    refusal = real_queue.shell.run("import", path, expect=2, preexec_fn=capped).stderr
    assert "not enough memory" in refusal


def test_a_named_pipe_is_read_once(real_queue, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with real_queue.shell.start("import", pipe) as process:
        pipe.write_text("- [ ] Mix\n")
        assert process.stdout.read().startswith("1 added")
