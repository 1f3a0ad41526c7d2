"""Which values are secrets, and finding them however they are spelled or split."""

import json
import shlex
from itertools import pairwise
from random import Random
from urllib.parse import quote, quote_plus

import pytest

from dispatcher.git.program import Git
from dispatcher.run.agents.transcript import Transcript
from dispatcher.secrets import MaskedStream, Secrets, masked, masked_bytes, secrets_of
from tests.landing.checkout import Checkout

ODD = 'dummy/0ne+"twö" <it\'s>&\\=9'
KEY = "-----BEGIN DUMMY-----\nline1AAAAAAAA\nline2BBBBBBBB\nCC==\n-----END DUMMY-----"
SPELLINGS = {
    "plain": lambda text: f'"{text}"',
    "json": json.dumps,
    "json in UTF-8": lambda text: json.dumps(text, ensure_ascii=False),
    "json from PHP": lambda text: json.dumps(text).replace("/", "\\/"),
    "json in json": lambda text: f'"{json.dumps(json.dumps(text))[3:-3]}"',
    "url": lambda text: f'"{quote(text)}"',
    "form": lambda text: f'"{quote_plus(text)}"',
    "python": repr,
    "shell": shlex.quote,
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
@pytest.mark.parametrize("value", [ODD, KEY], ids=["odd", "key"])
def test_a_secret_is_found_inside_escapes(spell, value):
    assert masked(spell(value), Secrets([value]))[1:-1] == "***"


def test_secrets_that_overlap_leave_no_part():
    secrets = Secrets(["dummy-1234", "dummy-1234-5678", "5678-other"])
    assert masked("a dummy-1234-5678-other b dummy-1234 c", secrets) == "a *** b *** c"


def test_output_is_masked_alike_however_it_is_split():
    values, chance = ["dummy-12", "dummy-12-34", "-34-dummy", "1212121212", ODD, KEY], Random(1)
    secrets, pieces = Secrets(values), [*values, "dummy", "-", "12", "\n", json.dumps(KEY)]
    for _ in range(300):
        data = "".join([*chance.choices(pieces, k=6), "."]).encode()
        cuts = [0, *sorted(chance.sample(range(len(data)), 4)), len(data)]
        stream = MaskedStream(secrets)
        read = b"".join(stream.take(data[a:b]) for a, b in pairwise(cuts)) + stream.end()
        assert read == masked_bytes(data, secrets)


def test_output_is_held_back_only_where_a_secret_may_have_begun():
    stream = MaskedStream(Secrets(["dummy-0123456789"]))
    assert [stream.take(each) for each in (b"... du", b"st", b" dummy-0123")] == [
        b"... ",
        b"dust",
        b" ",
    ]
    assert stream.end() == b"***"


def test_a_tools_line_is_masked_before_it_is_shortened():
    log, value = [], "dummy  " + "0123456789" * 30
    transcript = Transcript(log.append, lambda: 0, Secrets([value]))
    transcript.log_tool("Bash", f"curl {value}")
    transcript.log_error(f"refused {value}")
    assert log == ["> Bash curl ***\n", "  ! refused ***\n"]


def test_which_values_count(tmp_path, monkeypatch):
    ignored = ".env\n.env.local\nprivate/\n"
    files = {".gitignore": ignored, ".env.example": "API_KEY=change-me-please\n", "app/a": ""}
    repo = Checkout.create(tmp_path / "repo", files)
    repo.write(
        {
            ".env": "API_KEY=change-me-please\nexport A_TOKEN='from-the-top' # why\nnot a line!\n"
            "SHORT_KEY=abc-123\nWORD_KEY=development\nCOLOUR=not-named-so\nEMPTY_KEY\n"
            f'DATABASE_URL=postgres://me:in%2Fa-url@db/app\nSIGNING_KEY="{KEY}"\nKEY_FILE={tmp_path}',
            "app/.env.local": "\ufeffB_SECRET=from-a-folder\r\n",
            "private/night.env": "C_PASSWORD=from an ignored folder",
        }
    )
    monkeypatch.setenv("D_TOKEN", "from-the-environment\n")
    outside = secrets_of(Git(tmp_path)).values
    assert "from-the-environment" in outside
    assert secrets_of(Git(repo.folder / "app")).values - outside == {
        *("from-the-top", "from-a-folder", "from an ignored folder", "in%2Fa-url", "in/a-url"),
        *(KEY, "line1AAAAAAAA", "line2BBBBBBBB"),
    }


def test_a_folder_outside_git_has_secrets_too(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    (tmp_path / ".env").write_text("A_TOKEN=dummy-0123456789")
    assert masked("is dummy-0123456789", secrets_of(Git(tmp_path))) == "is ***"
