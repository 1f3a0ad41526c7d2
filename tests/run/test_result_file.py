import json

import pytest

from dispatcher.run.result_file import RESULT_BYTES, read_result
from events.attempts import Report, Usage
from events.limits import NOTE_BYTES

NOON = 1_798_804_800_000  # 2027-01-01T12:00:00Z
CASES = {
    "empty": (b"", Report(), []),
    "as saved on Windows": (
        b'\xef\xbb\xbf{"note": "n", "ref": null, "tokens_used": "7"}\r\n',
        Report(note="n", tokens_used=7),
        [],
    ),
    "left blank": (
        {"question": "", "retry_at": 0, "subtasks": [], "cost_usd": 0},
        Report(cost_usd=0),
        [],
    ),
    "spending": (
        {"cost_usd": "0.25", "usage": {"input": 1, "cache_read": 2}},
        Report(cost_usd=0.25, usage=Usage(input=1, cache_read=2)),
        [],
    ),
    "bad fields": (
        {"note": "kept", "tokens_used": -1, "tokens": 3, "cost_usd": "nan", "retry_at": "soon"},
        Report(note="kept"),
        ["tokens_used", "tokens", "cost_usd", "retry_at"],
    ),
    "a time with a zone": ({"retry_at": "2027-01-01T13:00:00+01:00"}, Report(retry_at=NOON), []),
    "seconds": ({"retry_at": NOON // 1000}, Report(retry_at=NOON), []),
    "seconds in quotes": ({"retry_at": str(NOON // 1000)}, Report(retry_at=NOON), []),
    "milliseconds": ({"retry_at": NOON}, Report(retry_at=NOON), []),
    "nanoseconds": ({"retry_at": NOON * 10**6}, Report(retry_at=NOON), []),
    "a line of output": ({"retry_at": f"{NOON // 1000}\n"}, Report(retry_at=NOON), []),
    "a time in small letters": ({"retry_at": "2027-01-01t12:00:00z"}, Report(retry_at=NOON), []),
    "long note": ({"note": "é" * NOTE_BYTES}, Report(note="é" * (NOTE_BYTES // 2)), []),
    "too many subtasks": ({"subtasks": ["a"] * 101}, Report(), ["subtasks"]),
    "prose": (b"all done!", Report(), ["the file"]),
    "deep": (b"[" * 500_000, Report(), ["the file"]),
    "too large": (b" " * (RESULT_BYTES + 1), Report(), ["the file"]),
}


@pytest.mark.parametrize(("written", "report", "faults"), CASES.values(), ids=CASES)
def test_whatever_can_be_used_of_a_result_file_is(tmp_path, written, report, faults):
    path = tmp_path / "result"
    path.write_bytes(written if isinstance(written, bytes) else json.dumps(written).encode())
    found = read_result(path)
    assert (found.report, list(found.faults)) == (report, faults)


def test_an_endless_file_is_not_read(tmp_path):
    (tmp_path / "result").symlink_to("/dev/zero")
    assert read_result(tmp_path / "result").faults == {"the file": "it is not a regular file"}
