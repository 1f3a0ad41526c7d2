"""What counts as a secret, where secrets are found, and masking them in text."""

import contextlib
import html
import json
import logging
import os
import re
import shlex
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping
from enum import Enum
from pathlib import Path
from typing import Any, TypeVar, cast
from urllib.parse import quote, quote_plus, unquote

from msgspec import Struct
from msgspec.structs import asdict, replace

from dispatcher.git.program import Git
from dispatcher.redis import Server
from events.errors import WarpError

T = TypeVar("T")

MASK = b"***"
_SHORTEST = 8
_SHORTEST_PASSWORD = 6  # of the server. A shorter one is masked only in its URL
_ENV_FILE = re.compile(r"\.env(rc|\..+)?|.+\.env")
_URL_PASSWORD = re.compile(r"://[^\s:/@]*:([^\s/]+)@")

_ANYWHERE = re.compile("SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL")
_AS_A_WORD = re.compile(
    r"(?:TOKEN|(?:API|ACCESS|PRIVATE)KEY|(?:^|_)(?:KEY|PASS|PAT|AUTH|COOKIE|DSN|JWT|WEBHOOK))(?:_|$)"
    r"|_PWD$|(?:API|ACCESS|PRIVATE)_KEYS|CONNECTION_?STRING"
)
_GIT_SETTING = re.compile(r"GIT_CONFIG_KEY_\d+")  # git refuses to run with one of these missing


def is_secret_name(name: str) -> bool:
    """Whether a variable is named like a secret, as `GH_TOKEN` is and `MAX_TOKENS` is not."""
    words = re.sub("[^A-Z0-9]+", "_", name.upper())
    is_named_so = _ANYWHERE.search(words) or _AS_A_WORD.search(words)
    return bool(is_named_so) and not _GIT_SETTING.fullmatch(words)


class Secrets:
    """Values to mask, each in the ways that programs spell it. It only ever grows."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self.values: frozenset[str] = frozenset()
        self._public: set[str] = set()
        self._by_core: dict[bytes, set[bytes]] = {}
        self._spellings: list[bytes] = []
        self.add(values)

    def add(self, values: Iterable[str]) -> None:
        self.values |= set(filter(None, values))
        by_core: dict[bytes, set[bytes]] = {}  # a new one, since another thread may be masking
        for value in self.values:
            # No escape changes letters and digits, so one search rules out every spelling.
            core = max(re.findall(b"[A-Za-z0-9]*", _encoded(value)), key=len)
            by_core.setdefault(core, set()).update(_spellings(value))
        self._by_core, self._spellings = by_core, sorted(set().union(*by_core.values()))

    def look_in(self, git: Git, tip: str = "HEAD") -> None:
        """Add those of the environment and of a checkout's ignored `.env` files, unless they are
        in the files of `tip`. The folder need not be in a repository."""
        new = set(possible_secrets(git)) - self.values - self._public
        self._public |= committed(new, git, tip)
        self.add(new - self._public)

    def spans(self, data: bytes) -> list[tuple[int, int]]:
        """Where each secret starts and ends, in order. They may overlap."""
        found = []
        for core, spellings in self._by_core.items():
            for spelling in spellings if core in data else ():
                end = 0
                while (start := data.find(spelling, end)) >= 0:
                    found.append((start, end := start + len(spelling)))
        return sorted(found)

    def unfinished(self, data: bytes) -> int:
        """Where the data ends in what may be the start of a secret, or else its length."""
        spellings = self._spellings
        for start in range(max(0, len(data) - max(map(len, spellings), default=0)), len(data)):
            after = bisect_right(spellings, end := data[start:])
            if after < len(spellings) and spellings[after].startswith(end):
                return start
        return len(data)


def secrets_of(git: Git, tip: str = "HEAD") -> Secrets:
    """The secrets for a checkout and a commit. Give a commit from before the work in question:
    a value that is in its files already is no secret."""
    secrets = Secrets()
    secrets.look_in(git, tip)
    return secrets


def masked(text: str, secrets: Secrets) -> str:
    """Mask before shortening a text, since a part of a secret is not recognised."""
    data = _encoded(text)
    spans = secrets.spans(data)
    return _covered(data, spans).decode(errors="replace") if spans else text


def masked_bytes(data: bytes, secrets: Secrets) -> bytes:
    return _covered(data, secrets.spans(data))


def masked_fields(value: T, secrets: Secrets, but: Collection[str] = ()) -> T:
    """A text, tuple or struct with every text in it masked, `but` for the fields of these names."""
    result: Any = value
    if isinstance(value, str) and not isinstance(value, Enum):
        result = masked(value, secrets)
    elif isinstance(value, tuple):
        result = tuple(masked_fields(each, secrets, but) for each in value)
    elif isinstance(value, Struct):
        fields = {name: each for name, each in asdict(value).items() if name not in but}
        result = replace(value, **{k: masked_fields(v, secrets, but) for k, v in fields.items()})
    return cast("T", result)


class MaskedStream:
    """Masks output as it is read, holding back what the next read may complete to a secret."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets, self._held = secrets, b""

    def take(self, chunk: bytes) -> bytes:
        data = self._held + chunk
        spans, cut = self._secrets.spans(data), self._secrets.unfinished(data)
        for start, end in reversed(spans):
            if start < cut < end:
                cut = start
        self._held = data[cut:]
        return _covered(data[:cut], [span for span in spans if span[1] <= cut])

    def end(self) -> bytes:
        """What was held back. The command may have been cut off in the middle of a secret."""
        data, self._held = self._held, b""
        spans, cut = self._secrets.spans(data), self._secrets.unfinished(data)
        if len(data) - cut >= _SHORTEST:
            spans = sorted([*spans, (cut, len(data))])
        return _covered(data, spans)


def possible_secrets(git: Git) -> Iterator[str]:
    """What `secrets_of` finds, before the slow search of a commit's files."""
    for variables in (os.environ, *map(_read_env_file, env_files(git))):
        for name, value in variables.items():
            yield from filter(_counts, _secret_parts(name, value or ""))


def committed(values: Collection[str], git: Git, tip: str) -> set[str]:
    """Those of the values that are in the files of this commit."""
    lines = {value: set(filter(None, map(str.strip, value.splitlines()))) for value in values}
    wanted, found = set().union(*lines.values()), ""
    if wanted:
        words = ("grep", "--no-color", "-h", "-I", "-F", "-f", "-", tip, "--", ":/")
        with contextlib.suppress(WarpError):  # then they all stay secret
            found = git.ask(*words, stdin="\n".join(wanted)).out
    return {value for value in values if all(line in found for line in lines[value])}


def env_files(git: Git, also_untracked: bool = False) -> list[Path]:
    """Those that git ignores. Of an ignored folder, or one outside git, only the top is read."""
    places = [git.folder]
    words = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    with contextlib.suppress(WarpError):
        places = [git.folder / name for name in git.fields(*words, "--", ":/")]
        if also_untracked:
            places += [git.folder / name for name in git.fields(*words[:3], "--directory")]
    files: list[Path] = []
    for place in places:
        with contextlib.suppress(OSError):
            files += place.iterdir() if place.is_dir() else [place]
    return [file for file in files if _ENV_FILE.fullmatch(file.name) and os.path.isfile(file)]


def passwords_of(server: Server) -> set[str]:
    """They are secrets however plain they are, since warp itself hands them to each command."""
    passwords = {text for name, text in server.address.options.items() if "password" in name}
    passwords.update(_URL_PASSWORD.findall(server.url), re.findall("password=([^&]+)", server.url))
    secrets = {text for text in passwords if len(text) >= _SHORTEST_PASSWORD}
    return secrets | ({server.url} if passwords - secrets else set())


def _read_env_file(file: Path) -> Mapping[str, str | None]:
    from dotenv import dotenv_values  # most commands never need it

    logging.getLogger("dotenv.main").setLevel(logging.ERROR)  # an `.envrc` holds commands too
    with contextlib.suppress(OSError), file.open(encoding="utf-8-sig", errors="replace") as stream:
        return dotenv_values(stream=stream)
    return {}


def _secret_parts(name: str, value: str) -> Iterator[str]:
    for password in _URL_PASSWORD.findall(value):
        yield from (password, unquote(password))
    if is_secret_name(name):
        yield value.strip()
        # Programs indent a key's lines, or print only some. Its BEGIN and END lines are public.
        yield from (line.strip() for line in value.splitlines() if not line.startswith("-----"))


def _counts(value: str) -> bool:
    is_path = os.path.isabs(value) and os.path.exists(value)  # it only says where a secret is
    return len(value) >= _SHORTEST and not value.isalpha() and not is_path


def _spellings(value: str) -> set[bytes]:
    raw = _encoded(value)
    in_json = {json.dumps(value, ensure_ascii=only)[1:-1] for only in (True, False)}
    in_json |= {text.replace("/", "\\/") for text in in_json} | {
        re.sub("[<>&]", lambda it: f"\\u{ord(it[0]):04x}", text) for text in in_json
    }
    in_json |= {json.dumps(text, ensure_ascii=False)[1:-1] for text in in_json}
    in_url = {quote_plus(raw), *(quote(raw, safe) for safe in ("", "/", "!*'()"))}
    in_url |= {re.sub("%..", lambda it: it[0].lower(), text) for text in in_url}
    quoted = shlex.quote(value).removeprefix("'").removesuffix("'")
    others = {value, value.replace("\n", "\r\n"), repr(value)[1:-1], html.escape(value), quoted}
    return set(map(_encoded, in_json | in_url | others))


def _covered(data: bytes, spans: list[tuple[int, int]]) -> bytes:
    parts: list[bytes] = []
    done = 0
    for start, end in spans:
        if start >= done:
            parts += (data[done:start], MASK)
        done = max(done, end)
    return b"".join((*parts, data[done:]))


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")
