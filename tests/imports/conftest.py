import json
import os
import textwrap
import time

import pytest

from dispatcher.imports import Options, read_tickets
from dispatcher.imports.importer import Importer


class Source:
    """A plan or a tracker's export, which a test edits and imports."""

    def __init__(self, queue, path):
        self.queue, self.path, self.rows = queue, path, {}
        self.ahead = 0
        self.importer = Importer(queue.operator, path, clock=self.clock)

    def clock(self):
        return time.time() + self.ahead

    def save(self, text):
        """It looks a minute old, so that no import stops to see whether it is still changing."""
        self.path.write_text(textwrap.dedent(text))
        os.utime(self.path, (time.time() - 60,) * 2)

    def put(self, id, **fields):
        self.rows[id] = {"id": id, "title": f"Ticket {id}"} | self.rows.get(id, {}) | fields
        self.save("".join(json.dumps(row) + "\n" for row in self.rows.values()))

    def sync(self, text=None):
        """As a long run does it: with the same importer each time."""
        if text is not None:
            self.save(text)
        report = self.importer.sync()
        return report.added, report.updated

    def import_(self, text=None, **options):
        """As the command does it: knowing nothing of earlier imports."""
        if text is not None:
            self.save(text)
        return Importer(self.queue.operator, self.path, Options(**options)).sync()

    def ready(self):
        return [self.queue.show(id).title for id in self.queue.ready()]

    def work(self):
        """Finishes all that can be, and returns the titles in each round."""
        rounds = []
        while ready := self.queue.ready():
            rounds.append(sorted(self.ready()))
            for id in ready:
                self.queue.ship(id, by="ada")
        return rounds


@pytest.fixture
def source(queue, tmp_path):
    return Source(queue, tmp_path / "backlog")


@pytest.fixture
def real_source(real_queue, tmp_path):
    return Source(real_queue, tmp_path / "backlog")


@pytest.fixture
def plan(real_queue, tmp_path):
    return Source(real_queue, tmp_path / "plan.md")


@pytest.fixture
def read(tmp_path):
    """Reads with no queue, and keeps the notes in `read.notes`."""

    def read(content, **options):
        path, read.notes = tmp_path / "backlog", []
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return {each.id: each for each in read_tickets(path, Options(**options), read.notes.append)}

    return read
