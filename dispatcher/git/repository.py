"""The user's repository."""

import os
import re
from functools import cached_property
from pathlib import Path

from dispatcher.git import kept, trailers
from dispatcher.git.program import Git, Obstructed
from events.errors import BadInput

SIGN_TIMEOUT = 60.0


class Repository:
    """The repository that holds a folder. `top` is the checkout, and `common` its `.git`."""

    def __init__(self, folder: Path) -> None:
        here = Git(folder)
        found = here.ask("rev-parse", "--show-toplevel")
        if found.status:
            raise BadInput(
                "not_a_repository",
                f"{folder} is not in a git checkout ({found.complaint}).",
                "Start warp in your project's checkout, or make one with `git init`.",
            )
        self.top = Path(found.out)
        self.git = Git(self.top)
        self.subfolder = Path(here("rev-parse", "--show-prefix"))
        self.common = (self.top / self.git("rev-parse", "--git-common-dir")).resolve()
        self.hooks = self.top / self.git("rev-parse", "--git-path", "hooks")
        self.object_format = self.git("rev-parse", "--show-object-format")
        self.signs_commits = self.is_set_to_sign()
        self._hook_settings = self.git.ask("config", "--get-regexp", r"^hook\.").out.splitlines()

    @cached_property
    def lfs_store(self) -> Path:
        return self.common / (self.git.ask("config", "--type=path", "lfs.storage").out or "lfs")

    @cached_property
    def conversions(self) -> str:
        """The user's settings that decide how git writes a file."""
        keys = r"^(core\.(autocrlf|eol|attributesfile)$|filter\.)"
        attributes = self.common / "info/attributes"
        rules = os.fsdecode(attributes.read_bytes()) if attributes.is_file() else ""
        return self.git.ask("config", "--get-regexp", keys).out + rules

    def drivers(self) -> dict[str, str]:
        """The commands of the user's filters and merge drivers, by their keys."""
        keys = r"^(filter\..*\.(clean|smudge|process)|merge\..*\.driver)$"
        entries = self.git.ask("config", "-z", "--get-regexp", keys).out.split("\0")[:-1]
        return {key: command for key, _, command in (each.partition("\n") for each in entries)}

    def signed(self, commit: str) -> str:
        """The same commit with a signature, if the user's settings ask for one."""
        if not self.signs_commits:
            return commit
        with self.git.output_of("cat-file", "commit", commit) as file:
            head, _, message = os.fsdecode(file.read()).partition("\n\n")
        [(name, email, date)] = re.findall(r"^author (.*) <(.*)> (.*)$", head, re.MULTILINE)
        author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": f"@{date}"}
        words = ("commit-tree", "--gpg-sign", "-p", f"{commit}^", f"{commit}^{{tree}}")
        made = Git(self.top, variables=author).ask(*words, stdin=message, timeout=SIGN_TIMEOUT)
        # Switching signing off is one way for the user to let a waiting run go on.
        if made.status and self.is_set_to_sign():
            raise Obstructed(f"commits cannot be signed: {made.complaint}")
        return commit if made.status else made.out

    def is_set_to_sign(self) -> bool:
        """Whether the user's settings ask for signed commits now."""
        return self.git.ask("config", "--type=bool", "commit.gpgSign").out == "true"

    def alternates(self) -> list[Path]:
        """The object folders of other repositories that this one reads."""
        lines = self.git("-c", "core.quotePath=false", "count-objects", "-v").splitlines()
        return [Path(it.removeprefix("alternate: ")) for it in lines if it.startswith("alternate")]

    def head(self) -> str:
        commit = self.commit("HEAD")
        if commit is None:
            raise BadInput(
                "no_commit",
                f"{self.top} has no commit to start from.",
                "Make one: git add -A && git commit --allow-empty -m Start",
            )
        return commit

    def commit(self, name: str) -> str | None:
        return self.git.ask("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}").out or None

    def check_can_commit(self, parent: str) -> None:
        for role in ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"):
            if self.git.ask("var", role).status:
                raise BadInput(
                    "no_identity",
                    "git does not know whose name to put on a commit.",
                    "Set it: git config user.name NAME && git config user.email ADDRESS",
                )
        trial = ("commit-tree", "--gpg-sign", f"{parent}^{{tree}}")
        if self.signs_commits and (signed := self.git.ask(*trial, timeout=SIGN_TIMEOUT)).status:
            raise BadInput(
                "cannot_sign",
                f"git is set to sign commits, and cannot: {signed.complaint}.",
                "Unlock the key for the night, or run: git config commit.gpgSign false",
            )

    def has_hooks(self) -> bool:
        if self._hook_settings:
            return True
        if not self.hooks.is_dir():  # a relative core.hooksPath may name a folder in a worktree
            return self.hooks.resolve() != self.common / "hooks"
        return any(file.suffix != ".sample" for file in self.hooks.iterdir())

    def has_hook(self, name: str) -> bool:
        """Whether git would run a hook of this name, such as `commit-msg`."""
        file = self.hooks / name
        return self.has_hook_setting(name) or (file.is_file() and os.access(file, os.X_OK))

    def has_hook_setting(self, name: str) -> bool:
        """Newer versions of git also take hooks from the configuration."""
        return any(line.endswith(f".event {name}") for line in self._hook_settings)

    def git_with_hooks(self) -> list[str]:
        """How a command begins that runs the user's hooks in a worktree."""
        # A relative core.hooksPath often names a folder that only the user's checkout has.
        return ["git", "-c", f"core.hooksPath={self.hooks}"] if self.hooks.is_dir() else ["git"]

    def recent_subjects(self, tip: str, count: int = 10) -> list[str]:
        """Newest first. Merges are left out, since git words those."""
        return trailers.log(self.git, "%s", "--no-merges", f"--max-count={count}", tip)

    def changed_between(self, old: str, new: str) -> list[str]:
        return self.git("diff-tree", "-r", "-z", "--name-only", old, new).split("\0")[:-1]

    def refs(self) -> str:
        """Its branches, tags and kept work, a line each: the object, a space and the name."""
        kinds = ("refs/heads", "refs/remotes", "refs/tags", kept.PREFIX)
        return self.git("for-each-ref", "--format=%(objectname) %(refname)", *kinds)

    def path_of(self, file: Path) -> str | None:
        """The name that git has for a file or folder, or None if it is not under `top`."""
        # The file may itself be a link that git tracks.
        for place in (file.resolve(), file.absolute().parent.resolve() / file.name):
            if self.top in place.parents:
                return place.relative_to(self.top).as_posix()
        return None
