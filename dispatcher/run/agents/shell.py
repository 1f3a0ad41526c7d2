"""What can be told from the text of a shell command."""

import re

_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\."""
_SIMPLE_COMMAND = re.compile(rf"(?:{_QUOTED}|[<>]&|&>|[^;&|\n])+", re.DOTALL)
_SHAPES_WHAT_FOLLOWS = re.compile(
    r"[#`({]|<<|^(?:cd|pushd|export|source|\.|set|if|for|while|until|case)\s|^\w+=\S*$"
)


def granted_by(check: str | None) -> list[str]:
    """The check itself, and those of its steps that do the same when they are run alone.

    So not the `sh` of `cat x | sh`, nor the `make clean` of `cd docs && make clean`.
    """
    check = (check or "").strip()
    granted, end = [check] if check else [], 0
    for match in _SIMPLE_COMMAND.finditer(check):
        joint, step, end = check[end : match.start()], match[0].strip(), match.end()
        if joint not in ("", "&&", "|") or _SHAPES_WHAT_FOLLOWS.search(_unquoted(step)):
            break
        if joint != "|" and step not in granted:
            granted.append(step)
    return granted


def words_of(command: str) -> list[str]:
    """Every word that could be a file's name."""
    return re.findall(r"[\w@+./-]+", command)


def _unquoted(command: str) -> str:
    return re.sub(_QUOTED, "_", command)
