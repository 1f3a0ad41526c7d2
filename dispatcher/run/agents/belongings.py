"""What each known agent program needs of the user's in the sandbox: its settings and its login."""

import contextlib
import os
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from dispatcher.run.agents.codex_sessions import codex_home
from dispatcher.run.process.command import Belongings, Home
from dispatcher.run.sandbox.sandbox import given_paths, scripts_in

_PROVIDERS = ("ANTHROPIC_*", "OPENAI_*", "GEMINI_*", "GOOGLE_API_KEY", "OPENROUTER_*")
_EXTENSIONS = ("agents", "commands", "skills", "prompts", "plugins", "extensions", "rules", "hooks")
_SETTINGS = ("*.md", "*.json", "*.jsonc", "*.toml", ".env", *_EXTENSIONS)
_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": ("AWS_*", "~/.aws"),
    "CLAUDE_CODE_USE_VERTEX": ("GOOGLE_APPLICATION_CREDENTIALS", "~/.config/gcloud"),
}


def claude_home() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def belongings_of(program: str, words: Sequence[str]) -> Belongings:
    """`program` is a name, such as `claude` or `claude-agent-acp`. `words` are the user's."""
    homes, variables = _known(program)
    settings = [_read(file) for home in homes for file in _settings_files(home)]
    text = "\n".join([*settings, *words])
    variables += tuple(re.findall(r"(?:env_key\W+|\{env:)(\w+)", text))
    values = [word.partition("=")[2] if word.startswith("--") else word for word in words]
    readable = [Path(value) for value in values if os.path.isabs(value) and os.path.isfile(value)]
    for switch, (pattern, folder) in _CLOUDS.items():
        if "claude" in program and (os.environ.get(switch) or switch in text):
            variables += (pattern,)
            readable += given_paths(filter(None, (folder, os.environ.get(pattern))))
    return Belongings(
        homes=homes,
        variables=variables,
        scripts=scripts_named_in(text),
        readable=(*readable, Path.home() / ".agents"),
        writable=tuple(given_paths(filter(os.path.isabs, values_of("--add-dir", words)))),
    )


def scripts_named_in(settings: str) -> tuple[Path, ...]:
    """A hook that guards something must not go missing, nor a helper that gives the key."""
    quoted = re.findall(r'"((?:[^"\\\n]|\\.)*)"', settings)
    return tuple(scripts_in(each.replace('\\"', '"') for each in quoted if "/" in each))


def values_of(flag: str, words: Sequence[str]) -> list[str]:
    spread = [part for it in words for part in (it.split("=", 1) if it[:2] == "--" else [it])]
    return [value for name, value in pairwise(spread) if name == flag]


def _known(program: str) -> tuple[tuple[Home, ...], tuple[str, ...]]:
    """Its folders, and the variables that may hold its login."""
    home = Path.home()
    config = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    data = Path(os.environ.get("XDG_DATA_HOME") or home / ".local/share")

    def at(folder: Path, login: str, *conversations: str) -> Home:
        return Home(folder, _SETTINGS, (login,) if login else (), conversations)

    known = {
        "claude": (
            (at(claude_home(), ".credentials.json", "claude/projects"),),
            ("ANTHROPIC_*", "CLAUDE_CODE_*"),
        ),
        "codex": ((at(codex_home(), "auth.json", "codex/sessions"),), ("OPENAI_*", "CODEX_*")),
        "gemini": (
            (at(home / ".gemini", "oauth_creds.json", "gemini/tmp"),),
            ("GEMINI_*", "GOOGLE_API_KEY"),
        ),
        "copilot": ((at(home / ".copilot", "", "copilot/session-state"),), ("COPILOT_*",)),
        "opencode": (
            (at(config / "opencode", ""), at(data / "opencode", "auth.json", "opencode/storage")),
            ("OPENCODE_*", *_PROVIDERS),
        ),
        "pi": ((at(home / ".pi/agent", "auth.json", "pi/sessions"),), _PROVIDERS),
    }
    parts = re.split(r"\W+", program)
    return next((known[part] for part in parts if part in known), ((), _PROVIDERS))


def _settings_files(home: Home) -> list[Path]:
    files = (file for kind in ("json", "jsonc", "toml") for file in home.folder.glob(f"*.{kind}"))
    return [file for file in files if file.name not in (*home.logins, ".claude.json")]


def _read(file: Path) -> str:
    with contextlib.suppress(OSError):
        return file.read_text(errors="replace")
    return ""
