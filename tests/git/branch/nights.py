"""A repository in which tickets land on `night`, as warp would land them, and a person works."""

import hashlib
import os

from msgspec.structs import replace

from dispatcher.git import trailers
from dispatcher.git.finding import Landed, find_work
from dispatcher.git.repository import Repository
from dispatcher.git.seen import Seen
from tests.landing.checkout import Checkout

UNUSUAL = {
    "color.ui": "always",
    "core.quotePath": "false",
    "core.abbrev": "4",
    "diff.noprefix": "true",
    "diff.mnemonicPrefix": "true",
    "diff.renames": "copies",
    "diff.renameLimit": "1",
    "diff.external": "false",
    "diff.context": "9",
    "diff.suppressBlankEmpty": "true",
    "diff.hide.textconv": "true",
    "format.pretty": "oneline",
    "grep.patternType": "fixed",
    "i18n.logOutputEncoding": "UTF-16",
    "log.showSignature": "true",
    "log.showRoot": "false",
    "log.decorate": "full",
}
"""Settings that change what `git log` and `git diff` print."""


def text(name, count=4):
    return "".join(f"{name} line {number}\n" for number in range(count))


class Nights(Checkout):
    """It begins on `night`. Like a run, it notes the commit in which each ticket is found."""

    def begin(self):
        self.repository, self.landed = Repository(self.folder), {}
        self.seen = Seen(self.repository, "default", "night")
        self.git("switch", "--force-create", "night")
        return self

    def tip(self, name="HEAD"):
        return self.git("rev-parse", name)

    def change(self, files, message="By a person"):
        """A file is text, bytes, or None to delete it."""
        for name, content in files.items():
            path = self.folder / name
            if content is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(os.fsencode(content))
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.tip()

    def land(self, ticket, files=None, title=None):
        key = hashlib.sha256(f"{ticket} {self.tip()}".encode()).hexdigest()[:16]
        ours = {trailers.TICKET: ticket, trailers.KEY: key}
        message = trailers.message(title or f"Do {ticket}", "", ours)
        commit = self.change({ticket: text(ticket)} if files is None else files, message)
        self.landed[ticket] = Landed(ticket=ticket, key=key, original=commit, commit=commit)
        return commit

    def night_of(self, *tickets):
        commits = [self.land(ticket) for ticket in tickets]
        self.seen.saw(self.tip())
        return commits

    def move_main(self, files=None):
        self.seen.saw(self.tip("night"))
        self.git("switch", "main")
        return self.change(files or {"other": self.tip()})

    def squash(self, message="The night's work", what="night"):
        """On main. With no message it has git's own, in which the trailers are indented."""
        self.seen.saw(self.tip("night"))
        self.git("switch", "main")
        self.git("merge", "--squash", what)
        self.git("commit", *(["--message", message] if message else ["--no-edit"]))
        return self.tip()

    def revert(self, *words):
        self.git("revert", "--no-edit", *words)
        return self.tip()

    def collect_garbage(self):
        self.git("reflog", "expire", "--expire=now", "--all")
        self.git("gc", "--quiet", "--prune=now")

    def find(self, name="HEAD"):
        found = find_work(self.seen, self.tip(name), list(self.landed.values()))
        for ticket, each in found.items():
            if each.commit:
                self.landed[ticket] = replace(self.landed[ticket], commit=each.commit)
        return found

    def answers(self, name="HEAD"):
        """In the order of landing."""
        return " ".join(each.presence for each in self.find(name).values())

    def places(self, name="HEAD"):
        return [each.commit for each in self.find(name).values()]
