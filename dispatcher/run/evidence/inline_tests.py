"""Tests that stand inside a code file, as Rust's do. There is no I/O here."""

import re

from dispatcher.run.evidence.kinds import language_of


def may_have_inline_tests(path: str) -> bool:
    return bool(_pattern_for(path))


def with_inline_tests(path: str, code: bytes, source: bytes) -> bytes:
    """The code, with the tests that another version of it has. If they are the same, so is it."""
    pattern = re.compile(_pattern_for(path).encode())
    blocks: dict[bytes, list[bytes]] = {}
    for block in pattern.finditer(source):
        blocks.setdefault(block[1], []).append(block[0])
    mixed = pattern.sub(lambda block: (blocks.get(block[1]) or [b""]).pop(0), code)
    return b"\n".join([mixed, *(block for left in blocks.values() for block in left)])


def _pattern_for(path: str) -> str:
    language = language_of(path)
    return language.inline_tests if language else ""
