"""The commands with which a person merges a night's branch. They are printed, and never run."""

from pathlib import Path
from shlex import join

from dispatcher.explain.report import Step
from dispatcher.git.branches import branch_named
from dispatcher.git.graph import is_ancestor
from dispatcher.git.repository import Repository
from dispatcher.git.source import source_ref
from events.errors import WarpError


def merge_steps(folder: Path, name: str) -> list[Step]:
    """There are none for the main branch, or for one that is gone. No remote is asked."""
    try:
        repository = Repository(folder)
        branch = branch_named(repository, name)
    except WarpError:
        where = f"In your checkout, on the branch that {name} was made from:"
        return [Step(where, (join(["git", "merge", "--", name]),))]
    remote = name.removesuffix(branch.short_name).rstrip("/")
    tip = repository.commit(f"refs/{'remotes' if remote else 'heads'}/{name}")
    if not (source := source_ref(repository, branch)) or not (tip or remote):
        return []
    base = source.split("/", 2)[-1]
    into = base.partition("/")[2] if source.startswith("refs/remotes/") else base
    if tip and not remote and is_ancestor(repository.git, tip, source):
        return [Step(f"All of {name} is in {base} already.")]
    fetch = (join(["git", "fetch", remote]),) if remote else ()
    merge = f"{join(['git', 'switch', into])} && {join(['git', 'merge', name])}"
    steps = [
        Step("Read it all:", (*fetch, join(["git", "log", "-p", "--reverse", f"{base}..{name}"]))),
        Step("Send a ticket back:", ("warp reject ID --note WHY",)),
        Step(f"Merge it into {into}:", (merge,)),
    ]
    if remote or "origin" in repository.git("remote").split():
        push = () if remote else (join(["git", "push", "origin", name]),)
        head = branch.short_name
        create = ["gh", "pr", "create", "--base", into, "--head", head, "--title", head]
        request = f"warp report --markdown | {join(create)} --body-file -"
        steps.append(Step("Or open a pull request on GitHub:", (*push, request)))
    return steps
