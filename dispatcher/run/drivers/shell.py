"""What can be told from the text of a shell command."""

import re

_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\."""
_SIMPLE_COMMAND = re.compile(rf"(?:{_QUOTED}|[<>]&|&>|[^;&|\n])+", re.DOTALL)
_WRITES = re.compile(
    r">\s*(?!&|>|\s|/dev/|/tmp/)"
    r"|^(?:apply_patch|patch|tee|touch|cp|mv|rm|git (?:apply|mv|rm)|(?:sed|perl)\b.* -\w*i)\b"
)


def simple_commands(command: str) -> list[str]:
    """The parts between `&&`, `||`, `;` and `|`, as they were typed."""
    return [part.strip() for part in _SIMPLE_COMMAND.findall(command) if part.strip()]


def writes_files(command: str) -> bool:
    """A guess. It places the end of an agent's reading, and guards nothing."""
    return any(_WRITES.search(re.sub(_QUOTED, "_", part)) for part in simple_commands(command))


def words_of(command: str) -> list[str]:
    """Every word that could be a file's name."""
    return re.findall(r"[\w@+./-]+", command)
