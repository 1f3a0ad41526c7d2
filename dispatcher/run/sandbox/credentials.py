"""Where credentials lie among the things that a sandbox shows."""

import contextlib
import os
import re
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from dispatcher.secrets import is_secret_name

IN_THE_HOME_FOLDER = """
    .ssh .gnupg .aws .azure .kube .docker .config/gh .config/gcloud .config/git/credentials
    .git-credentials .netrc .pypirc .pgpass .claude.json .claude/.credentials.json .codex/auth.json
""".split()  # noqa: SIM905
"""For when the home folder is itself where the work is done."""
OF_THE_MACHINE = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssl/private")
"""root can read them with no privilege, as their owner."""

_FILES = (".env", ".env.*", ".netrc", "credentials", "credentials.*", ".credentials.*", "auth.json")
_LOGIN_IN_A_URL = re.compile(r"(?<=://)[^/\s@]+:[^/\s@]*@|(?<=https://)[^/\s@]+@")
_KEY = re.compile(r"""(?:^|[{,]|/:)\s*["']?([\w.-]+)["']?\s*[=:]""")


def beside_programs(folder: Path) -> list[Path]:
    names: list[str] = []
    with contextlib.suppress(OSError):
        names = os.listdir(folder)
    return [
        folder / name for name in names if _is_among(name, _FILES) and (folder / name).is_file()
    ]


def without_credentials(settings: str) -> str:
    """A settings file with one value on each line, less its passwords and tokens."""
    lines = _LOGIN_IN_A_URL.sub("", settings).splitlines(keepends=True)
    return "".join(line for line in lines if not any(map(_is_secret_key, _KEY.findall(line))))


def sockets() -> Iterator[Path]:
    """Those that are listened on now. A read-only mount would not keep a command from them."""
    table = os.fsdecode(Path("/proc/net/unix").read_bytes())
    return map(Path, set(re.findall(r"^(?:\S+ +){7}(/.*)$", table, re.MULTILINE)))


def _is_secret_key(key: str) -> bool:
    return is_secret_name(key) or key.lower() in ("extraheader", "npmauthident")


def _is_among(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)
