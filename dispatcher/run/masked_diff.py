"""A commit's diff as a person or an agent may read it: with no secret and no private key."""

from msgspec.structs import replace

from dispatcher.git import trees
from dispatcher.git.diffs import Diff, diff_of
from dispatcher.git.graph import first_parent
from dispatcher.git.program import Git
from dispatcher.run.evidence.forbidden import lines_of_private_keys
from dispatcher.secrets import MaskedStream, Secrets, secrets_of

_LARGEST_WITH_A_KEY = 1_000_000


def masked_diff(git: Git, name: str, limit: int | None, secrets: Secrets | None = None) -> Diff:
    """From at most `limit` bytes. `secrets` are a run's, or else those of the checkout."""
    diff = diff_of(git, name, limit)
    # Not the branch's tip: a secret that this commit added is in that one's files.
    known = secrets or secrets_of(git, f"{diff.commit}^")
    masking = MaskedStream(Secrets({*known.values, *_key_lines(git, diff.commit)}))
    text = masking.take(diff.text.encode()) + masking.end()
    return replace(diff, text=text.decode(errors="replace"))


def _key_lines(git: Git, commit: str) -> set[str]:
    """From the whole files, since a diff may show the middle of a key without its header."""
    if (parent := first_parent(git, commit)) is None:
        sides = list(trees.files_of(git, commit).values())
    else:
        changed = trees.differences(git, parent, commit)
        sides = [side for each in changed for side in (each.old, each.new) if side]
    sizes = trees.sizes_of(git, {side.blob for side in sides if side.is_file})
    small = [blob for blob, size in sizes.items() if size <= _LARGEST_WITH_A_KEY]
    return set().union(*map(lines_of_private_keys, trees.contents_of(git, small).values()))
