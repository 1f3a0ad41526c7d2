"""The test sections of a manifest, which count as a check file. There is no I/O here."""

import configparser
import io
import json
import posixpath
import tomllib
from typing import Any

from dispatcher.run.evidence.languages import TEST_SECTIONS

_UNREADABLE = (ValueError, TypeError, AttributeError, RecursionError, configparser.Error)


def has_test_sections(path: str) -> bool:
    return posixpath.basename(path) in TEST_SECTIONS


def with_test_sections(path: str, manifest: bytes, source: bytes) -> bytes:
    """The manifest, with the test sections that another version of it has.

    If those are the same it is unchanged, byte for byte. So is one that cannot be read.
    """
    try:
        into, given = _load(path, manifest), _load(path, source)
        is_changed = False
        for section in TEST_SECTIONS[posixpath.basename(path)].split():
            is_changed |= _copy(section.split("."), given, into)
        if not is_changed:
            return manifest
        return source if into == given else _dump(path, into).encode()
    except _UNREADABLE:
        return manifest


def _copy(keys: list[str], given: dict[str, Any], into: dict[str, Any]) -> bool:
    """Returns whether that changed anything."""
    key, *deeper = keys
    value = given.get(key)
    if deeper:
        inner = into.get(key, {})
        if not _copy(deeper, value or {}, inner):
            return False
        value = inner or None
    elif value == into.get(key):
        return False
    if value is None:
        into.pop(key, None)
    else:
        into[key] = value
    return True


def _load(path: str, data: bytes) -> dict[str, Any]:
    text = data.decode("utf-8-sig")
    if path.endswith(".json"):
        return dict(json.loads(text or "{}"))
    if path.endswith(".toml"):
        return tomllib.loads(text)
    parser = configparser.RawConfigParser()
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def _dump(path: str, fields: dict[str, Any]) -> str:
    if path.endswith(".json"):
        return json.dumps(fields, indent=2) + "\n"
    if path.endswith(".toml"):
        import tomlkit  # slow to load, and seldom needed

        return tomlkit.dumps(fields)
    parser, text = configparser.RawConfigParser(), io.StringIO()
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    parser.read_dict(fields)
    parser.write(text)
    return text.getvalue()
