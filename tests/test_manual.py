"""The manual is true: its examples run as printed, and what it names exists."""

import getpass
import json
import re
import shlex
import subprocess
from itertools import takewhile
from typing import get_args

import click
import pytest

from dispatcher.cli.main import COMMANDS, warp
from events import facts
from events.attempts import Report
from events.encoding import decode_record
from tests.harness import Shell
from tests.manual import PAGES, Page

each_page = pytest.mark.parametrize("page", PAGES, ids=repr)
IMPORTING, EXPLAINING, MAINTENANCE, ROUTING = (
    Page(f"docs/{name}.md") for name in ("importing", "explaining", "maintenance", "routing")
)


def bash(shell, script, strict=True):
    """What a script prints, on both streams."""
    command = ["bash", "-c", "set -eo pipefail\n" * strict + script]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(command, env=shell.env, cwd=shell.cwd, text=True, **streams)
    assert done.returncode == 0 or not strict, done.stdout
    return done.stdout


def timeless(text):
    text = re.sub(r"(\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d", "TIME", text)
    text = re.sub(r"(another|end in) \d+ ", r"\1 N ", text)
    return re.sub(r"--claim [\da-f-]+", "--claim TOKEN", text)


def check_transcript(shell, transcript):
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", transcript, re.MULTILINE)
    assert steps
    for line, printed in steps:
        shown = bash(shell, line, strict=False).replace(f"  {getpass.getuser()} ", "  root ")
        assert timeless(shown) == timeless(printed), line


@pytest.fixture
def shell(real_queue, tmp_path):
    real_queue.shell.cwd = tmp_path
    return real_queue.shell


def test_the_readmes_plan_lands_with_a_question_answered_on_the_way(tmp_path):
    identity = {
        f"GIT_{who}_{what}": "t@example.invalid"
        for who in ("AUTHOR", "COMMITTER")
        for what in ("NAME", "EMAIL")
    }
    shell = Shell({"XDG_STATE_HOME": str(tmp_path / "state"), **identity}, tmp_path)
    try:
        shown = bash(shell, *PAGES[0].blocks("sh", under="Try it without an agent program"))
    finally:
        shell.run("stop", expect=None, cwd=tmp_path / "shop")
    assert "1 done, 0 failed attempts, 1 needs you" in shown
    assert "warp reopen work-out-tax --note ANSWER" in shown
    subjects = [line.partition(" ")[2] for line in shown.splitlines()[-4:]]
    assert subjects == ["Print a receipt", "Work out tax", "Add items", "Plan the cart"]


def test_the_first_nights_plan_is_read_as_the_guide_says(shell):
    guide = Page("docs/first-night.md")
    (shell.cwd / "plan.md").write_text(*guide.blocks("markdown"))
    [looking] = guide.blocks("sh", under="2. Look before you spend")
    shown = bash(shell, looking.partition("warp doctor")[0])
    assert "Send receipts  [waits for work-out-tax]" in shown
    assert "Send a welcome  [ready]" in shown


def test_the_agents_commands_print_what_is_shown(shell):
    [transcript] = Page("docs/commands.md").blocks("console")
    check_transcript(shell, transcript)


def test_importing_a_plan(shell):
    (shell.cwd / "plan.md").write_text(IMPORTING.blocks("markdown")[0])
    check_transcript(shell, IMPORTING.blocks("")[0])


def test_importing_from_gh(real_queue, shell):
    issues = json.dumps([{"number": 7, "title": "Fix it", "state": "OPEN"}])
    [pipeline] = IMPORTING.blocks("sh", under="Trackers")
    bash(shell, f"gh() {{ echo {shlex.quote(issues)}; }}\n{pipeline}")
    assert real_queue.ready() == ["7"]


def test_importing_plain_csv_from_python(real_queue, shell):
    [table], [program] = IMPORTING.blocks("csv"), IMPORTING.blocks("python")
    (shell.cwd / "jira.csv").write_text(table)  # the format is told from the content
    assert shell.run("-c", program, program="python").stdout == "3\n"
    assert (real_queue.ready(), real_queue.show("parse").status) == (["lex"], "blocked")


def test_explaining_a_night(real_queue, shell):
    real_queue.epic("parser")
    real_queue.add("r0", title="Write the lexer", parent="parser")
    for ticket in ("r1", "r2"):
        real_queue.add(ticket, parent="parser")
    sub_3 = real_queue.client("loop-b/sub-3")
    sub_3.complete(sub_3.next(), note="Tokens are in lex.py", ref="work/r0", tokens_used=9000)
    real_queue.add("chore", priority=1)
    sub_3.claim("chore", lease=60)
    real_queue.advance(minutes=2)
    real_queue.ship("r1", by="loop-a/sub-6")
    real_queue.next("loop-a/sub-7")
    shell.run("export", "--output", "night.jsonl")
    for heading in ("why", "log", "replay"):
        check_transcript(shell, *EXPLAINING.blocks("", under=heading))


def test_drift_by_hand_and_from_cron(real_queue, shell):
    [line] = MAINTENANCE.blocks("", under="Every night")
    job = line.split(maxsplit=5)[5].replace("/usr/local/bin/", "")
    real_queue.epic("parser", ["r0"])
    real_queue.ship("r0", by="ada")
    assert bash(shell, job) == ""
    real_queue.redis.persist(real_queue.keys.affinity("ada", "parser"))
    assert "no_ttl" in bash(shell, job)
    check_transcript(shell, *MAINTENANCE.blocks("", under="Drift"))


def test_moving_a_private_store_to_a_shared_server(real_queue, embedded):
    embedded.env["WARP_QUEUE"] = real_queue.name
    embedded.run("add", "Move me", "--id", "t")
    [script] = MAINTENANCE.blocks("", under="Export and restore")
    script, replaced = re.subn(r"redis://\S+", real_queue.url, script)
    assert replaced == 1
    bash(embedded, script)
    assert real_queue.ready() == ["t"]


def test_simulating_a_file_a_queue_and_a_log(real_queue, shell):
    """The demo takes its time, and has tests of its own."""
    (shell.cwd / "issues.jsonl").write_text('{"id": "t", "title": "A ticket"}\n')
    real_queue.epic("e", ["r0", "r1"])
    real_queue.ship("r0", by="ada")
    [script] = ROUTING.blocks("sh")
    lines = [line for line in script.splitlines() if not line.startswith("warp demo")]
    assert len(re.findall(r"^\W*spread\b", bash(shell, "\n".join(lines)), re.M)) == len(lines) > 0


def broken_links(page):
    for link in page.links():
        name, _, anchor = link.partition("#")
        target = page.path.parent / name if name else page.path
        if not target.exists() or (anchor and anchor not in Page(target).anchors()):
            yield link


@each_page
def test_every_link_resolves(page):
    assert list(broken_links(page)) == []


# `warp` where a shell would take it for a command, and what follows on that line.
_COMMAND_LINE = re.compile(
    r"(?:^\s*|[$|;&(=] *|/|\b(?:do|then|while|if) )warp(?: |-(?=\w+(?: |$)))(?=(.*))", re.M
)


def unknown_words(code):
    """The commands and flags in this code that warp does not have."""
    code = code.replace("\\\n", " ").replace("  or  ", "\n")  # the report offers two on a line
    for line in _COMMAND_LINE.findall(code):
        unquoted = re.sub(r"""'[^']*'|"[^"]*"|[\[\]]""", " ", line)
        words = re.split(r" -- | #|[|;&)`]", unquoted)[0].split()
        command = warp
        while isinstance(command, click.Group) and words and words[0][0].islower():
            command = command.get_command(click.Context(command), name := words.pop(0))
        if command is None:
            yield f"{name} in: warp {line}"
            continue
        flags = {"--help", *(flag for option in command.params for flag in option.opts)}
        for word in words:
            if re.match("--?[a-z]", word) and word.partition("=")[0] not in flags:
                yield f"{word} in: warp {line}"


@each_page
def test_every_command_line_uses_commands_and_flags_that_exist(page):
    code = [*page.blocks(), *page.spans()]
    assert [word for each in code for word in unknown_words(each)] == []


def test_a_misspelt_command_or_flag_would_be_noticed():
    code = "$ warp redy\nx | warp fleet check f --worker 2 && warp-ready --peak\nwarp run -- ls -l"
    assert [found.split()[0] for found in unknown_words(code)] == ["redy", "--worker", "--peak"]


def test_the_commands_page_has_every_command_and_only_flags_that_exist():
    spans = Page("docs/commands.md").spans()
    names = {name for section in COMMANDS.values() for name in section}
    usages = [span for span in spans if span.split()[0] in names]
    assert {usage.split()[0] for usage in usages} == names
    assert [word for usage in usages for word in unknown_words(f"warp {usage}")] == []


def test_the_commands_page_has_every_flag():
    documented = set(re.findall(r"--[a-z-]+", " ".join(Page("docs/commands.md").spans())))
    names = [name for section in COMMANDS.values() for name in section]
    options = [each for name in names for each in warp.get_command(None, name).params]
    flags = {flag for each in options for flag in each.opts if flag.startswith("--")}
    assert flags - documented == set()


def test_the_formats_page_names_every_event_and_its_fields():
    page = Page("docs/formats.md")
    table = page.text.partition("| type | fields |")[2].splitlines()[2:]
    documented, report = {}, " ".join(f"`{name}`" for name in Report.__struct_fields__)
    for row in takewhile(bool, table):
        types, fields = (
            re.findall(r"`(\w+)`", cell) for cell in row.replace("REPORT", report).split("|")[1:3]
        )
        documented.update({type: set(fields) for type in types})
    events = get_args(facts.Event)
    assert documented == {e.__struct_config__.tag: set(e.__struct_fields__) for e in events}

    [example] = page.blocks("json")
    assert tuple(json.loads(example)) == facts.Record.__struct_fields__
    assert decode_record(example.encode(), 5).event.ticket == "parser.1"
