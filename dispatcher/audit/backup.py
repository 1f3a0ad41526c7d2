"""A queue's log out to a file, and back into an empty queue."""

import secrets
import tempfile
from collections.abc import Iterator
from typing import IO, Any

from msgspec import Struct

from dispatcher.audit.rebuild import rebuild_trusted
from dispatcher.audit.soundness import fold_checked, whole_length
from dispatcher.client.sync_client import Client
from dispatcher.export_file import read_header, read_records, write_export
from dispatcher.progress import Progress, unseen
from events.encoding import encode
from events.errors import BadInput, Refused, Unreachable
from events.facts import Record
from events.keys import Keys
from events.log import FIELD
from events.values import Millis
from projections.redis.contents import in_groups
from projections.redis.stored import Stored
from projections.state import State, Touched

_EVENTS_PER_STEP = 2000
_BYTES_PER_STEP = 2_000_000
_DRAFT_LIFE: Millis = 600_000  # what a killed restore leaves behind goes by itself

# KEYS: the draft, the log, the summary, drift's findings. ARGV: the number of events.
# Without a summary, readers refuse the projections and a projector rebuilds them.
_PUBLISH = """
if redis.call('XLEN', KEYS[2]) > 0 then return 'not_empty' end
if redis.call('XLEN', KEYS[1]) ~= tonumber(ARGV[1]) then return 'incomplete' end
redis.call('RENAME', KEYS[1], KEYS[2])
redis.call('PERSIST', KEYS[2])
redis.call('DEL', KEYS[3], KEYS[4])
return 'ok'
"""
# KEYS: the draft. ARGV: its life, the field, the number of the event before these, the events.
_APPEND = """
for n = 4, #ARGV do
  redis.call('XADD', KEYS[1], string.format('%d-0', ARGV[3] + n - 3), ARGV[2], ARGV[n])
end
redis.call('PEXPIRE', KEYS[1], ARGV[1])
"""


class Restored(Struct, frozen=True):
    """`served` is false if the projections still wait for a projector."""

    events: int
    tickets: int
    served: bool


def export(client: Client, file: IO[bytes], progress: Progress = unseen) -> int:
    """Write the log as it stands to a file that can be rewound. Returns the number of events."""

    def write(stored: Stored, _: object) -> int:
        file.seek(0)  # a read starts again if the store went away under it
        file.truncate()
        length = whole_length(stored)
        write_export(file, _records(stored, length, progress), length)
        return length

    return client.read(write)


def restore(client: Client, file: IO[bytes], progress: Progress = unseen) -> Restored:
    """Check the whole export, copy it in under another name, then make it the log in one step."""
    if client.read(lambda stored, _: stored.redis.xlen(stored.keys.events)):
        raise _not_empty(client.session.link.keys)
    with tempfile.TemporaryFile() as payloads:
        events, tickets = _check(file, payloads, progress)
        led = client.read(lambda _, seen: seen.leader is not None)
        if events:
            client.read(lambda stored, _: _publish(stored, payloads, events, progress))
    try:
        if led:
            rebuild_trusted(client, events, progress)
    except Unreachable:
        led = False
    return Restored(events, tickets, led)


def _records(stored: Stored, length: int, progress: Progress) -> Iterator[Record]:
    for page in stored.log.pages(through=length):
        yield from page
        progress("Exporting", page[-1].seq, length)


def _check(file: IO[bytes], payloads: IO[bytes], progress: Progress) -> tuple[int, int]:
    """Writes each event as it will be stored. Returns the numbers of events and tickets."""
    header = read_header(file)
    state = State(indexed=False)
    try:
        for record in read_records(file, header):
            fold_checked(state, record)
            payloads.write(encode(record) + b"\n")
            if record.seq % _EVENTS_PER_STEP == 0:
                state.touched = Touched()
                progress("Checking", record.seq, header.events)
        payloads.flush()
    except OSError as error:
        message = f"The export cannot be copied to {tempfile.gettempdir()}: {error.strerror}."
        raise BadInput("cannot_write", message, "Name another folder with TMPDIR.") from None
    return header.events, len(state.tickets)


def _publish(stored: Stored, payloads: IO[bytes], events: int, progress: Progress) -> None:
    redis, keys = stored.redis, stored.keys
    draft = f"{keys.draft(keys.events)}:{secrets.token_hex(8)}"
    try:
        for before, step in _steps(payloads):
            redis.eval(_APPEND, 1, draft, _DRAFT_LIFE, FIELD, before, *step)
            progress("Copying", before + len(step), events)
        names = (draft, keys.events, keys.summary, keys.drift)
        verdict: Any = redis.eval(_PUBLISH, len(names), *names, events)
    finally:
        redis.unlink(draft)
    if verdict == b"not_empty":
        raise _not_empty(keys)
    if verdict != b"ok":
        message = "Redis lost part of the copy. Nothing was restored."
        raise Unreachable("restore_interrupted", message, "Run the restore again.")


def _steps(payloads: IO[bytes]) -> Iterator[tuple[int, list[bytes]]]:
    """Groups small enough not to stall the server, each with the number of events before it."""
    payloads.seek(0)
    before = 0
    while lines := payloads.readlines(_BYTES_PER_STEP):
        for step in in_groups(lines, _EVENTS_PER_STEP):
            yield before, [line.removesuffix(b"\n") for line in step]
            before += len(step)


def _not_empty(keys: Keys) -> Refused:
    return Refused(
        "queue_not_empty",
        f"Queue {keys.queue} already has events, and a restore needs an empty queue.",
        "Name a new one with --queue.",
    )
