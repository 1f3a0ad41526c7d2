"""What no commit may add unless a person approves: settings, commands, secrets and large files."""

import json
import re
from collections.abc import Collection, Iterator

from dispatcher.git import trees
from dispatcher.git.program import Git
from dispatcher.git.trees import Difference
from dispatcher.imports.readers.own_check import checks_in
from dispatcher.run.evidence.rules import Objection
from dispatcher.secrets import Secrets

LARGEST_FILE = 10_000_000
_AT_ONCE = 64_000_000  # bytes in memory
# With the start of its body, since code and docs may well name the header alone.
_PRIVATE_KEY = re.compile(
    rb"(?:-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----|PuTTY-User-Key-File-\d).{0,400}?"
    rb"((?:[A-Za-z0-9+/]{40,}={0,2}(?:\\[rn]|[\s\"',+])*){1,3})",
    re.DOTALL,
)
_KEY_BODY = re.compile(rb"(?:[A-Za-z0-9+/]{16,}={0,2}(?:\\[rn]|[\s\"',+])*)+")


def lines_of_private_keys(data: bytes) -> set[str]:
    """The lines of their bodies, but for a last one that is so short that it could be a word."""
    bodies = (_KEY_BODY.match(data, key.start(1)) for key in _PRIVATE_KEY.finditer(data))
    text = re.sub(r"\\[rn]", " ", " ".join(body[0].decode() for body in bodies if body))
    return set(re.findall(r"[\w+/=]{16,}", text))


def objections_to(
    git: Git, differences: list[Difference], settings: Collection[str], secrets: Secrets
) -> list[Objection]:
    """What was in the changed files before is not new, so a file may be edited or moved."""
    advice = "Undo that: those settings are the user's."
    found = [
        Objection(f"it changes {it.path}", advice) for it in differences if it.path in settings
    ]
    return [*found, *_objections(git, differences, secrets)]


def _objections(git: Git, differences: list[Difference], secrets: Secrets) -> Iterator[Objection]:
    old = {each.old.blob for each in differences if each.old and each.old.is_file}
    new = {it.new.blob: it for it in differences if it.new and it.new.is_file}
    new = {blob: each for blob, each in new.items() if blob not in old}
    sizes = trees.sizes_of(git, [*old, *new]) if new else {}
    for blob, each in new.items():
        if sizes[blob] > LARGEST_FILE >= sizes.get(each.old.blob if each.old else "", 0):
            what = f"it adds {each.path}, of {sizes[blob] / 1e6:,.0f} MB"
            yield Objection(what, "Leave it out of the commit, or have git ignore it.")

    plans = {blob: it.path for blob, it in new.items() if _is_plan(it.path, sizes[blob])}
    if any((checks := _checks_in(git, plans)).values()):
        before = [
            it.old.blob
            for it in differences
            if it.old and it.old.blob in old and _is_plan(it.path, sizes[it.old.blob])
        ]
        written = set[str]().union(*_checks_in(git, before).values())
        for path in (plans[blob] for blob in plans if checks[blob] - written):
            advice = "Take it out: warp runs such a line as a command, so only a person writes one."
            yield Objection(f"it adds a `Check:` line to {path}", advice)

    found = dict(_secrets_in(git, {blob: sizes[blob] for blob in new}, secrets))
    if any(found.values()):
        earlier = _secrets_in(git, {blob: sizes[blob] for blob in old}, secrets)
        known = {secret for _, each in earlier for secret in each}
        for blob, each_found in found.items():
            for kind in sorted({kind for kind, _ in each_found - known}):
                what = f"it adds {kind} in {new[blob].path}"
                yield Objection(what, "Take it out. Read it from the environment instead.")


def _is_plan(path: str, size: int) -> bool:
    """Any Markdown file may be imported one day."""
    return path.lower().endswith((".md", ".markdown")) and size <= LARGEST_FILE


def _checks_in(git: Git, blobs: Collection[str]) -> dict[str, set[str]]:
    return {
        blob: set(checks_in(data.decode(json.detect_encoding(data), errors="replace")))
        for blob, data in trees.contents_of(git, blobs).items()
    }


def _secrets_in(
    git: Git, sizes: dict[str, int], secrets: Secrets
) -> Iterator[tuple[str, set[tuple[str, bytes]]]]:
    """By blob: the kind of each, and its text."""
    batches: list[list[str]] = [[]]
    total = 0
    for blob, size in sizes.items():
        if (total := total + size) > _AT_ONCE:
            batches.append([])
            total = size
        batches[-1] += [blob] * (size <= _AT_ONCE)
    for batch in batches:
        for blob, data in trees.contents_of(git, batch).items():
            bodies = (re.sub(rb"\\[rn]|\W", b"", it) for it in _PRIVATE_KEY.findall(data))
            keys = {("a private key", body) for body in bodies}
            values = (data[start:end] for start, end in secrets.spans(data))
            # The server's password is masked even if it is a plain word, which any file may hold.
            yield blob, keys | {("a secret", value) for value in values if not value.isalpha()}
