"""The scripted agent. It knows nothing of the version of warp that starts it."""

import fcntl
import json
import os
import pickle
import re
import subprocess
import sys
import time
from pathlib import Path

from rough import project
from rough.history import History, Ticket

WORK, MENDING = 2.0, 1.0  # seconds
WORK_COST, MENDING_COST = 0.50, 0.15
OUTAGE_AT, LIMIT_AT = 9, 17  # each begins with the first start on that many tickets
OUTAGE, LIMIT = 12, 8  # seconds
_MARKER = re.compile(r"^(<{7} |={7}$|>{7} |\|{7} ).*\n", re.MULTILINE)


def starts(night: Path) -> list[dict]:
    return [json.loads(line) for line in (night / "starts").read_text().splitlines()]


def begin(night: Path, start: dict) -> float | None:
    """Counts this start, which may begin a trouble. Gives the end of a usage limit it meets."""
    with (night / "starts").open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        seen = len({each["ticket"] for each in [*starts(night), start]})
        for name, at, lasts in (("outage", OUTAGE_AT, OUTAGE), ("limit", LIMIT_AT, LIMIT)):
            if seen == at and not (night / name).read_text():
                (night / name).write_text(str(time.time() + lasts))
        end = float((night / "limit").read_text() or 0)
        is_limited = time.time() < end
        print(json.dumps(start | ({"why": "limit", "cost": 0} if is_limited else {})), file=file)
    return end if is_limited else None


def write(history: History, ticket: Ticket, here: Path) -> None:
    """Makes the real commit's change, which also resolves a conflict. Others' faults stay."""
    others = [fault for fault in project.FAULTS if fault.is_in(here)]
    changelog = _MARKER.sub("", (here / project.CHANGELOG).read_text())
    if ticket.id not in project.tickets_done(here):
        untidy = " " * (list(history.tickets).index(ticket.id) % 3 == 0)  # for the formatter
        changelog = changelog.replace("\n\n", f"\n\n- {ticket.id}: {ticket.title}{untidy}\n", 1)
    (here / project.CHANGELOG).write_text(changelog)
    history.write(here, ticket.paths, project.tickets_done(here))
    for fault in others:
        fault.set(here, True)
    if project.MANIFEST in ticket.paths:
        subprocess.run(["sh", project.SETUP], check=True)


def main() -> int:
    night, here = Path(os.environ["NIGHT"]), Path.cwd()
    history, faults = pickle.loads((night / "script").read_bytes())
    ticket = history.tickets[os.environ["WARP_TICKET"]]
    repair = json.load(sys.stdin)["repair"] or {"cause": "", "output": ""}
    is_begun = ticket.id in project.tickets_done(here)
    result: dict = {"cost_usd": MENDING_COST if is_begun else WORK_COST}
    start = {"ticket": ticket.id, "why": repair["cause"] or "work", "cost": result["cost_usd"]}
    if retry_at := begin(night, start | {"output": repair["output"]}):
        Path(os.environ["WARP_RESULT"]).write_text(json.dumps({"retry_at": retry_at}))
        return 1

    time.sleep(MENDING if is_begun else WORK)
    write(history, ticket, here)
    if "ModuleNotFoundError" in repair["output"]:
        subprocess.run(["sh", project.SETUP], check=True)
    if fault := faults.get(ticket.id):
        told = night / f"told-{ticket.id}"
        if repair["cause"] == "guard" or fault.test in repair["output"]:
            told.touch()
        fault.set(here, not told.exists())
    if ticket.changed_tests:
        result["changed_tests"] = ticket.changed_tests
    Path(os.environ["WARP_RESULT"]).write_text(json.dumps(result))
    return 0


if __name__ == "__main__":
    sys.exit(main())
