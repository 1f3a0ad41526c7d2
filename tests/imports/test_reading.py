"""Each format, as its tracker writes it and as people save it."""

import json
from datetime import UTC, datetime

import pytest

from events.errors import BadInput
from events.times import as_millis
from events.values import SourceTicket


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def bead(id, *edges, **fields):
    dependencies = [{"type": kind, "depends_on_id": to} for kind, to in edges]
    return {"id": id, "title": id, "issue_type": "task", "dependencies": dependencies} | fields


def utc(*parts):
    return as_millis(datetime(*parts, tzinfo=UTC))


CLEAN = 'id,title,parent_id,priority,labels,status\nt,Café menu,e,1,"a,b",done\ne,Site,,,,open\n'
RECORDS = [
    {"id": "t", "title": "Café menu", "parent_id": "e", "priority": 1}
    | {"labels": ["a", "b"], "status": "done"},
    {"id": "e", "title": "Site"},
]
SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "UTF-16, as PowerShell saves it": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "JSON in UTF-16": json.dumps(RECORDS).encode("utf-16"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t").replace("a\tb", "a, b"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "a title above": "Summary,,\n# exported today\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\ne,", "\n  \n,,,\ne,") + ",,,,,\n",
    "headings as words": CLEAN.replace("parent_id", "Parent ID").replace("title", " Title "),
    "keywords as typed": CLEAN.replace("done", " Done. ").replace(",1,", ",P1,"),
    "decimals": CLEAN.replace(",1,", ",1.0,"),
    "pasted text": CLEAN.replace("Café menu", "\x1b[1mCafe\u0301\xa0menu\x1b[0m"),
    "a code fence": f"```csv\n{CLEAN}```\n",
    "two exports joined": CLEAN + CLEAN,
    "JSON Lines": lines(*RECORDS),
    "JSON with a comment": "// backlog\n\n" + lines(*RECORDS),
    "JSON array": json.dumps(RECORDS, indent=2),
    "JSON from jq": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "state for status": lines(*RECORDS).replace('"status"', '"state"'),
    "numbers as text": lines(RECORDS[0] | {"priority": "1", "labels": "a, b"}, RECORDS[1]),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_reads_the_same_however_it_was_saved(read, content):
    assert list(read(content).values()) == [
        SourceTicket("e", "Site"),
        SourceTicket("t", "Café menu", "", "e", 1, ("a", "b"), status="done"),
    ]


CHAIN = "id,title,parent_id\nn-1,Top,\n" + "".join(f"n{n},Step,n{n - 1}\n" for n in range(70))
FAULTS = [
    ('{"warp_export":1,"events":0}', "line 1: This is a queue's log"),
    ('id,title,body\na,A,"two\nlines"\nb,,\n', "line 4: The title is empty"),
    ("id,title\na,A\n,B\n", "line 3: The ticket id is empty"),
    ("id,title,priority\na,A,9\n", "line 2: '9' is not a priority"),
    ("id,title\na,A\na,B\n", "line 3: The id 'a' is also on line 2"),
    ("id,title\na,Fix this, and that\n", "line 2: The row has 3 cells, but the header has 2"),
    ('id,title\na,"never closed\nb,B\n', "line 2: The quotes in this row do not pair up"),
    ("Summary,Issue key,Status\nA,J-1,Done\nB,J-2", "line 3: The row has 2 cells"),
    ("id,title,title\na,A,B\n", "line 1: Two columns are headed 'title'"),
    ("id,title,epic\na,A,Checkout\n", "line 2: 'Checkout' is not yes or no"),
    ("id,title,parent\nz,Z,a\na,A,b\nb,B,a\n", "line 3: 'a' would be its own ancestor"),
    (CHAIN, "has more than 64 levels of parents"),
    ("id,title\na," + "x" * 1025, "line 2: The title has 1025 bytes; the limit is 1024"),
    ("id,title,body\na,A," + "x" * 300_000, "line 2: The body has 300000 bytes"),
    ("id,title,created_at\na,A,March\n", "line 2: 'March' is not a date"),
    ("id,title,created_at\na,A,2026-01-02 10:00 EST\n", "line 2: '2026-01-02 10:00 EST' is not"),
    ("id,title\na,A\nb,Café\n".encode("cp1252"), "line 3: The file is not UTF-8"),
    ("one,two\n1,2\n", "line 1: There is no header .* --map-column"),
    ("id,title,blocked_by\nF,A,\nb,B,f\n", "line 3: The blocker 'f' .* Did you mean F?"),
    ("id,title,parent_id\nsite,A,\nb,B,sit\n", "line 3: The parent 'sit' .* Did you mean site?"),
    ("id,title,after\na,A,b\nb,B,a\n", "for ever: (a -> b -> a|b -> a -> b)"),
    (
        "id,title,parent,after\ne,E,,x\na,A,e,\nx,X,,a\n",
        "for ever: .*(a -> e -> x|e -> x -> a|x -> a -> e)",
    ),
    (" \n", "line 1: The file is empty"),
    ('{"id":"a","title":"A"}\n\n{"id":"b","tit', "line 3: This is not valid JSON"),
    ('{"id":"a","title":"A"}\n<<<<<<< HEAD\n', "line 2: This is a merge conflict marker"),
    ('{"id":"a","title":"A"}\n{"id":"b","title":[]}', "line 2: .* at `title`"),
    ('[\n{"id":"a","title":"A"},\n{"id":"b",\n"title":""}]', "line 3: The title is empty"),
    ('[\n{"id":"a","title":"A"},\n{"id" "b"}]', "line 3: This is not valid JSON"),
    ("[" * 100_000, "line 1: This is not valid JSON"),
]


@pytest.mark.parametrize(("content", "message"), FAULTS, ids=[cause for _, cause in FAULTS])
def test_a_fault_names_its_line_and_cause(read, content, message):
    with pytest.raises(BadInput, match=message):
        read(content)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2026-02-10T14:54:00.000000123Z", utc(2026, 2, 10, 14, 54)),
        ("2026-02-10 20:24+05:30", utc(2026, 2, 10, 14, 54)),
        ("2026-02-10 14:54:00 UTC", utc(2026, 2, 10, 14, 54)),
        ("10/Feb/26 2:54 PM", utc(2026, 2, 10, 14, 54)),
        ("10/Feb/26 12:05 AM", utc(2026, 2, 10, 0, 5)),
        ("Tue Feb 10 2026 15:54:00 GMT+0100 (Central European Time)", utc(2026, 2, 10, 14, 54)),
        ("February 10, 2026", utc(2026, 2, 10)),
        ("2026/2/10", utc(2026, 2, 10)),
        ("25.02.2026 14:54", utc(2026, 2, 25, 14, 54)),
        ("2/25/26", utc(2026, 2, 25)),
        ("3/3/2026", utc(2026, 3, 3)),
        ("46063.5", utc(2026, 2, 10, 12)),
        ("1770735240", utc(2026, 2, 10, 14, 54)),
        ("1770735240000", utc(2026, 2, 10, 14, 54)),
        ("1701011230000", utc(2023, 11, 26, 15, 7, 10)),
        ("0001-01-01T00:00:00Z", None),
    ],
)
def test_dates_are_read_as_they_were_meant(read, written, meant):
    assert read(f'id,title,created_at\na,A,"{written}"\n')["a"].created_at == meant


def test_a_day_and_month_that_could_be_swapped_are_not_guessed(read):
    sheet = "id,title,created_at,updated\na,A,01/02/2026,\n"
    with pytest.raises(BadInput, match=r"line 2: .*'01/02/2026'.*--date-order"):
        read(sheet)
    assert read(sheet, date_order="day-first")["a"].created_at == utc(2026, 2, 1)
    assert read(sheet, date_order="month-first")["a"].created_at == utc(2026, 1, 2)
    assert read(sheet + "b,B,,25/02/2026\n")["a"].created_at == utc(2026, 2, 1)
    assert read(sheet + "b,B,02/25/2026,\n")["a"].created_at == utc(2026, 1, 2)
    with pytest.raises(BadInput, match="The dates disagree"):
        read(sheet + "b,B,02/25/2026,25/02/2026\n")


def test_a_sheet_without_ids_gets_lasting_ones_and_names_parents_by_title(read):
    first = read("title,parent\nWrite it,Parser\nParser,\n")
    parser, child = first.values()
    assert (parser.title, child.parent) == ("Parser", parser.id)
    assert first.keys() < read("title,parent\nNew,\nParser,\nWrite it,Parser\n").keys()


@pytest.mark.parametrize(
    "content", ["id,title,prority\na,A,0\n", '{"id": "a", "title": "A", "prority": 0}']
)
def test_a_misspelled_field_is_reported(read, content):
    read(content)
    (note,) = read.notes
    assert "'prority'" in note


def test_a_numeric_parent_saved_as_a_decimal_is_still_found(read):
    assert read("id,title,parent_id\n1,A,\n2,B,1.0\n")["2"].parent == "1"


def test_beads_skips_what_is_not_work(read):
    extras = [bead(kind, issue_type=kind) for kind in ("agent", "convoy", "message", "role", "rig")]
    extras += [bead("x", status="tombstone"), bead("y", ephemeral=True), {"_type": "memory"}]
    assert list(read(lines(*extras, bead("work")))) == ["work"]


def test_a_beads_parent_is_the_first_edge_that_leads_somewhere_else_the_dotted_id(read):
    tickets = read(
        lines(
            bead("a.1", ("parent-child", "gone"), ("related", "a"), ("parent_child", "b")),
            bead("a.2", ("parent", "gone")),
            bead("c.1"),
            bead("gone", status="tombstone"),
            bead("a"),
            bead("b"),
        )
    )
    assert [tickets[id].parent for id in ("a.1", "a.2", "c.1")] == ["b", "a", None]


def test_beads_edges(read):
    tickets = read(
        lines(
            bead("a", ("blocks", "a.1"), ("blocks", "deleted"), ("relates-to", "b")),
            bead("a.1"),
            bead("b", ("blocked-by", "a"), ("waits-for", "a.1"), ("inspired-by", "a")),
            bead("c", ("conditional-blocks", "a")),
        )
    )
    assert [tickets[id].after for id in "abc"] == [(), ("a", "a.1"), ()]
    assert (tickets["c"].status, tickets["c"].reason) == ("blocked", "needed only if a fails")
    assert read.notes == [
        "Ignored edges of unknown types: 'inspired-by' (1).",
        "Ignored blockers that are in neither the file nor the queue: deleted.",
    ]


@pytest.mark.parametrize("indent", [None, 2])
def test_the_envelope_around_bds_answers(read, indent):
    def envelope(data):
        return json.dumps({"schema_version": 1, "data": data}, indent=indent)

    assert list(read(envelope([bead("a"), bead("b")]))) == ["a", "b"]
    assert read(envelope(None)) == read(envelope([])) == {}


@pytest.mark.parametrize("fields", [{"status": "deferred"}, {"defer_until": "2099-01-01"}])
def test_a_deferred_parent_holds_back_all_below_it(read, fields):
    tickets = read(lines(bead("a", **fields), bead("a.1"), bead("a.1.1"), bead("b")))
    assert [id for id, ticket in tickets.items() if ticket.status == "open"] == ["b"]


def test_beads_work_that_is_deferred_waits_until_its_date(read):
    content = lines(bead("a", status="open", defer_until="2026-03-01T00:00:00Z"))
    assert read(content, now=utc(2026, 2, 1))["a"].status == "blocked"
    assert read(content, now=utc(2026, 4, 1))["a"].status == "open"


def test_a_beads_body_takes_in_the_acceptance_criteria(read):
    ticket = read(lines(bead("a", description="Do it.", acceptance_criteria="It works.")))["a"]
    assert ticket.body == "Do it.\n\n## Acceptance criteria\n\nIt works."


JIRA = """\
Summary,Issue key,Issue id,Issue Type,Status,Priority,Assignee,Labels,Labels,Sprint,Parent,\
Status Category,Outward issue link (Blocks)
Story,J-2,102,Story,Groomed,Highest,,api,db,Sprint 3,101,To Do,J-6
Epic,J-1,101,Epic,To Do,Low,,,,,,To Do,
Checked,J-3,103,Bug,With QA,Showstopper,,,,,J-1,In Progress,
Live,J-4,104,Bug,Shipped,Medium,ada,,,,,Done,
Taken,J-5,105,Task,To Do,Medium,ada,,,,,To Do,
Later,J-6,106,Task,To Do,Medium,,,,,,To Do,
"""


def test_jira(read):
    tickets = read(JIRA)
    assert tickets["J-1"].epic
    assert tickets["J-2"] == SourceTicket("J-2", "Story", "", "J-1", 0, ("api", "db", "Sprint 3"))
    assert [(tickets[f"J-{n}"].status, tickets[f"J-{n}"].reason) for n in (3, 4, 5, 6)] == [
        ("blocked", "with qa at the source"),
        ("done", ""),
        ("blocked", "assigned to ada"),
        ("open", ""),
    ]
    assert tickets["J-6"].after == ("J-2",)
    assert read(JIRA, include_assigned=True)["J-5"].status == "open"
    assert read(JIRA, statuses={"with-QA": "done"})["J-3"].status == "done"


def test_linear(read):
    tickets = read(
        "ID,Title,Body,Status,Priority,Labels,Cycle Number,Archived,Parent issue,Blocked by\n"
        'L-1,One,\'- a list,Backlog,Urgent,"Bug, UI",4,,L-2,\n'
        "L-2,Two,,Todo,No priority,,,,,\n"
        "L-3,Three,,Todo,Low,,,2026-01-01,,\n"
        "L-4,Four,,Canceled,Low,,,,,\n"
        'L-5,Five,,Todo,Low,,,,,"L-1, L-4"\n'
    )
    assert tickets["L-1"] == SourceTicket(
        "L-1", "One", "- a list", "L-2", 0, ("Bug", "UI", "Cycle 4")
    )
    statuses = [tickets[f"L-{n}"].status for n in (2, 3, 4, 5)]
    assert statuses == ["open", "archived", "cancelled", "open"]
    assert tickets["L-5"].after == ("L-1", "L-4")


def test_github(read):
    def issue(number, repository="acme/app", **fields):
        return {
            "number": number,
            "url": f"https://example.com/{repository}/issues/{number}",
        } | fields

    issues = [
        issue(1, title="Site", labels=[{"name": "type: epic"}, {"name": "priority/high"}]),
        issue(2, title="Page", parent=issue(1), milestone={"title": "v1"}, state="OPEN"),
        issue(3, state="CLOSED", stateReason="NOT_PLANNED"),
        issue(4, closedAt="2026-01-01T00:00:00Z"),
        issue(5, assignees=[{"login": "ada"}]),
        issue(6, parent=issue(1, "acme/lib"), blockedBy={"nodes": [issue(9, state="OPEN")]}),
        issue(7, blockedBy={"nodes": [issue(8, state="CLOSED")]}),
    ]
    tickets = read(json.dumps(issues))
    assert (tickets["1"].epic, tickets["1"].priority) == (True, 1)
    assert tickets["2"] == SourceTicket("2", "Page", parent="1", labels=("v1",))
    statuses = [tickets[id].status for id in "34567"]
    assert statuses == ["cancelled", "done", "blocked", "open", "open"]
    assert (tickets["6"].parent, tickets["6"].after, tickets["7"].after) == (None, ("9",), ())
    assert read(lines(*issues), prefix="app#")["app#2"].parent == "app#1"
    assert read("[]") == {}


def test_a_linear_issue_with_a_completed_date_is_done_whatever_its_status_is_called(read):
    tickets = read(
        "ID,Title,Status,Completed,Canceled,Parent issue\n"
        "L-1,One,Shipped,2026-01-01,,\nL-2,Two,Dropped,,2026-01-01,\nL-3,Three,Todo,,,\n"
    )
    assert [ticket.status for ticket in tickets.values()] == ["done", "cancelled", "open"]


def test_a_link_into_another_repository_is_no_local_issue_even_without_urls(read):
    def link(repository, number, title):
        url = f"https://example.com/{repository}/issues/{number}"
        return {"number": number, "title": title, "url": url, "state": "OPEN"}

    issues = [
        {"number": 1, "title": "[Epic] Till", "parent": None},
        {"number": 2, "title": "Cash", "parent": link("acme/app", 1, "[Epic] Till")},
        {"number": 3, "title": "Epic: Cards", "parent": link("acme/plans", 1, "Roadmap")},
        {"number": 4, "title": "Tax", "blockedBy": {"nodes": [link("acme/lib", 2, "Cash desk")]}},
    ]
    tickets = read(json.dumps(issues))
    assert [(each.parent, each.epic, each.after) for each in tickets.values()] == [
        (None, True, ()),
        ("1", False, ()),
        (None, True, ()),
        (None, False, ("acme/lib#2",)),
    ]


def test_githubs_rest_api(read):
    def issue(number, **fields):
        url = f"https://example.com/repos/acme/app/issues/{number}"
        known = {"id": number + 70, "node_id": "I_x", "number": number, "url": url}
        return known | {"title": "T", "state": "open", "created_at": "2026-01-01"} | fields

    issues = [
        issue(1, state="closed", state_reason="not_planned"),
        issue(2, pull_request={}),
        issue(3, type={"name": "Epic"}),
        issue(4, parent_issue_url=issue(3)["url"], issue_dependencies_summary={"blocked_by": 1}),
    ]
    tickets = read(json.dumps(issues))
    assert [(id, t.status, t.epic, t.parent) for id, t in tickets.items()] == [
        ("1", "cancelled", False, None),
        ("3", "open", True, None),
        ("4", "blocked", False, "3"),
    ]
    assert tickets["3"].created_at == utc(2026, 1, 1)
    assert read(json.dumps(issues), ignore_missing_blockers=True)["4"].status == "open"


@pytest.mark.parametrize(
    ("header", "to_do", "done", "day", "month"),
    [
        ("Résumé,Clé de ticket,État,Personne assignée,Création", "À faire", "Terminé", "févr.", 2),
        (
            "Resumen,Clave de incidencia,Estado,Persona asignada,Creada",
            "Por hacer",
            "Finalizada",
            "abr",
            4,
        ),
        (
            "Resumo,Chave da item,Status,Responsável,Criado",
            "Tarefas pendentes",
            "Concluído",
            "out",
            10,
        ),
    ],
)
def test_jira_in_other_languages(read, header, to_do, done, day, month):
    tickets = read(
        f"{header},Lien du ticket entrant (Blocks)\n"
        f"A,J-1,{done},,,\nB,J-2,{to_do},,19/{day}/26 7:31 PM,J-3\nC,J-3,{to_do},ada,,\n"
    )
    assert [ticket.status for ticket in tickets.values()] == ["done", "open", "blocked"]
    assert (tickets["J-2"].created_at, tickets["J-2"].after) == (
        utc(2026, month, 19, 19, 31),
        ("J-3",),
    )


def test_azure_devops_shows_depth_by_the_title_column(read):
    tickets = read(
        "ID,Work Item Type,Title 1,Title 2,Title 3,State,Assigned To\n"
        "1,Epic,Shop,,,New,\n2,Feature,,Till,,Active,\n3,Task,,,Cash,Removed,\n"
        "4,Task,,Door,,New,Ada\n5,Task,Van,,,Closed,\n"
    )
    assert [(t.title, t.parent, t.status) for t in tickets.values()] == [
        ("Shop", None, "open"),
        ("Till", "1", "blocked"),
        ("Cash", "2", "cancelled"),
        ("Door", "1", "blocked"),
        ("Van", None, "done"),
    ]


def test_asana_names_a_parent_by_its_title(read):
    tickets = read(
        "Task ID,Completed At,Name,Section/Column,Notes,Parent task,Blocked By (Dependencies)\n"
        "7,2026-03-02,Weigh,Kitchen,,,\n8,,Bread,Kitchen,Rye,,7\n"
        "9,,Mix,,,Bread,Weigh (ID: 7)\n10,,Ice,In progress,,,\n"
    )
    assert [(t.status, t.body, t.parent, t.after) for t in tickets.values()] == [
        ("done", "", None, ()),
        ("open", "Rye", None, ("7",)),
        ("open", "", "8", ("7",)),
        ("blocked", "", None, ()),
    ]


def test_any_other_table_is_read_with_its_columns_mapped(read):
    sheet = "Nr,Aufgabe,Nach,Title\n1,Wiegen,,Dr\n2,Mischen,1,Dr\n"
    columns = {"nr": "id", "Aufgabe": "title", "Nach": "blocked_by", "Title": "ignore"}
    assert read(sheet, columns=columns)["2"] == SourceTicket("2", "Mischen", after=("1",))
    assert read.notes == []
    with pytest.raises(BadInput, match=r"No column is headed 'Stand'. It has 'Nr', 'Aufgabe'"):
        read(sheet, columns=columns | {"Stand": "status"})


@pytest.mark.parametrize(
    "content",
    [
        "id,title,Done,Depends on\na,Mix,TRUE,\nb,Bake,FALSE,a\n",
        "id,title,Completed,after\na,Mix,2026-02-25,\nb,Bake,50%,a\n",
        '[{"id":"a","title":"Mix","done":true},{"id":"b","title":"Bake","depends_on":["a"]}]',
        '[{"id":"a","title":"Mix","completed":true},{"id":"b","title":"Bake","dependsOn":"a"}]',
        '{"id":"a","title":"Mix","done":true}\n{"id":"b","title":"B","blocked_by":[],"after":"a"}',
    ],
)
def test_other_words_for_being_done_and_for_a_blocker(read, content):
    tickets = read(content)
    assert [(t.status, t.after) for t in tickets.values()] == [("done", ()), ("open", ("a",))]


def test_jira_in_spanish_keeps_inward_links_and_flags(read):
    tickets = read(
        "Resumen,Clave de incidencia,Enlace a la incidencia interna (Blocks),"
        "Campo personalizado (Flagged),Campo personalizado (Flagged)\n"
        "Hornear,P-2,P-1,,\nVender,P-3,,Impediment,\n"
    )
    assert (tickets["P-2"].after, tickets["P-3"].status) == (("P-1",), "blocked")


def test_azure_devops_gives_a_bugs_steps_and_withholds_a_test_case(read):
    bug, case = read(
        "ID,Work Item Type,Title,State,Repro Steps,Acceptance Criteria\n"
        ",Bug,Burnt crust,New,Bake it,Golden\n,Test Case,Taste,Ready,,\n"
    ).values()
    assert bug.body == "## Steps to reproduce\n\nBake it\n\n## Acceptance criteria\n\nGolden"
    assert (bug.status, case.status) == ("open", "blocked")


def test_asana_tasks_with_no_name_are_skipped(read):
    assert list(read("Task ID,Last Modified,Name\n1,,Mix\n2,,\n")) == ["1"]
