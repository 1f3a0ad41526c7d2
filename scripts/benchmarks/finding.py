"""Finding a night's tickets after a squash, in a long history that has moved on since.

Each commit changes a few lines in two of 2,000 files, so tickets overwrite each other and share
their files with everybody else. A ticket also adds a test file. One ticket in a hundred is left
out of the squash, and every answer is checked.
"""

import argparse
import os
import random
import resource
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import rig

from dispatcher.git import trailers
from dispatcher.git.copies import Presence
from dispatcher.git.finding import Landed, find_work
from dispatcher.git.repository import Repository
from dispatcher.git.seen import Seen

FILES, LINES = 2000, 40


class History:
    """A stream for `git fast-import`. Tickets edit a file's first half, and people its second."""

    def __init__(self, stream):
        self.stream, self.count, self.draw = stream, 0, random.Random(0)

    def commit(self, branch, message, files, parent=None):
        self.count += 1
        when = 1_600_000_000 + 60 * self.count
        parts = [f"commit refs/heads/{branch}\nmark :{self.count}\n"]
        parts.append(f"committer test <test@example.invalid> {when} +0000\n{data(message)}")
        parts.append(f"from :{parent}\n" if parent else "")
        parts += [f"M 644 inline {path}\n{data(''.join(lines))}" for path, lines in files.items()]
        self.stream.write("".join(parts))
        return self.count

    def edit(self, files, first):
        paths = [source_path(number) for number in self.draw.sample(range(FILES), 2)]
        for path in paths:
            at = first + self.draw.randrange(LINES // 2 - 3)
            files[path][at : at + 3] = self.lines(3)
        return {path: files[path] for path in paths}

    def lines(self, count):
        return [f"    value = compute({self.draw.getrandbits(40)})\n" for _ in range(count)]


def data(text):
    return f"data {len(text)}\n{text}\n"


def source_path(number):
    return f"src/part{number % 45}/file{number}.py"


def write_history(history, options):
    """The branches `kept`, `lost` and `rebased` differ in how the night reached them."""
    main = {source_path(number): history.lines(LINES) for number in range(FILES)}
    fork = history.commit("main", "Start", main)
    for _ in range(options.commits - 1):
        fork = history.commit("main", "Change something", history.edit(main, LINES // 2))
    night, tickets = {path: list(lines) for path, lines in main.items()}, []
    for number in range(options.tickets):
        files = {f"tests/part{number % 45}/test_{number}.py": history.lines(10)}
        if not is_left_out(number):
            files |= {path: list(lines) for path, lines in history.edit(night, 0).items()}
        ours = {trailers.TICKET: str(number), trailers.KEY: key_of(number)}
        message = trailers.message(f"Ticket {number}", "", ours)
        history.commit("night", message, files, None if number else fork)
        if not is_left_out(number):
            tickets.append((message, files))
    for _ in range(options.gained // 2):
        fork = history.commit("main", "Change something", history.edit(main, LINES // 2))

    def on_main(files):
        half = LINES // 2
        return {path: lines[:half] + main.get(path, [])[half:] for path, lines in files.items()}

    squash = on_main({path: lines for _, files in tickets for path, lines in files.items()})
    history.commit("lost", "The night", squash, fork)
    history.commit("kept", "\n".join(message for message, _ in tickets), squash, fork)
    for number, (message, files) in enumerate(tickets):
        history.commit("rebased", message, on_main(files), None if number else fork)
    main |= squash
    for _ in range(options.gained // 2):
        files = history.edit(main, LINES // 2)
        for branch in ("lost", "kept", "rebased"):
            history.commit(branch, "Change something", files)


def key_of(number):
    return f"{number:016x}"


def is_left_out(number):
    return number % 100 == 99


def build(folder, options):
    subprocess.run(["git", "init", "--quiet", folder], check=True)
    command = ["git", "-C", folder, "fast-import", "--quiet"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as importing:
        write_history(History(importing.stdin), options)
    if importing.returncode:
        raise SystemExit("git fast-import failed")


def landed_on_night(repository, count):
    commits = repository.git("rev-list", "--reverse", f"--max-count={count}", "night").split()
    return [
        Landed(ticket=str(number), key=key_of(number), original=commit, commit=commit)
        for number, commit in enumerate(commits)
    ]


def cpu_seconds():
    used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in used)


def timed(seen, tip, landed):
    began, used = time.perf_counter(), cpu_seconds()
    found = find_work(seen, tip, landed)
    taken = time.perf_counter() - began, cpu_seconds() - used
    for ticket, answer in found.items():
        right = Presence.MISSING if is_left_out(int(ticket)) else Presence.THERE
        if answer.presence is not right:
            raise SystemExit(f"ticket {ticket} is {right}, and was called {answer.presence}")
    return taken


def measure(folder, options):
    repository = Repository(folder)
    landed, seen = landed_on_night(repository, options.tickets), Seen(repository, "bench", "night")
    cases = {"lost": "a squash, trailers lost", "kept": "a squash, trailers kept"}
    cases |= {"rebased": "a rebase"}
    times = {name: [] for name in (*cases.values(), "nothing has moved")}
    for _ in range(options.rounds):
        for branch, name in cases.items():
            shutil.rmtree(repository.common / "warp", ignore_errors=True)
            seen.saw(repository.commit("night"))
            tip = repository.commit(branch)
            times[name].append(timed(seen, tip, landed))
        times["nothing has moved"].append(timed(seen, tip, landed))
    rig.heading(f"{options.tickets:,} tickets after", "seconds", "CPU seconds, git's too")
    for name, pairs in times.items():
        rig.row(name, *(rig.spread(list(column), 3) for column in zip(*pairs, strict=True)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tickets", type=int, default=2000)
    parser.add_argument("--commits", type=int, default=100_000, help="before the night")
    parser.add_argument("--gained", type=int, default=3000, help="half before the squash")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="build the repository here, or use it again")
    options = parser.parse_args()
    os.environ |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary, "repository")
        if not folder.exists():
            build(folder, options)
        measure(folder, options)


if __name__ == "__main__":
    main()
