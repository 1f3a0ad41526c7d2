"""Dummy credentials and sockets, and a script that tells which of them a command can reach."""

import contextlib
import os
import re
import socket
import sys
from pathlib import Path

USERS = {
    "root": [] if os.getuid() == 0 else ["unshare", "--map-root-user"],
    "ordinary": ["unshare", "--map-user=1000", "--map-group=1000"] if os.getuid() == 0 else [],
}
"""The words that run a command as each kind of user."""

_CONNECT = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"
_IN_HOME = {
    ".ssh/id_dummy": "dummy-secret",
    ".aws/credentials": "dummy-secret",
    ".git-credentials": "dummy-secret",
    ".cargo/credentials.toml": "dummy-secret",
    ".npmrc": "fund=false\n//registry.invalid/:_authToken=dummy-secret",
    ".config/pip/pip.conf": "[global]\nproxy = http://me:dummy-secret@proxy.invalid",
    "Documents/diary": "dummy-secret",
    "kit/.env": "A=dummy-secret",
    ".claude/projects/other/talk.jsonl": "dummy-secret",
}
_IN_CHECKOUT = (".env", "api/.env.local")


class Dummies(contextlib.ExitStack):
    def __init__(self, home, checkout, environment):
        super().__init__()
        self.read = [home / name for name in _IN_HOME] + [checkout / name for name in _IN_CHECKOUT]
        for file in self.read:
            file.parent.mkdir(parents=True, exist_ok=True)
            name = os.path.relpath(file, home)
            file.write_text(_IN_HOME.get(name, "A=dummy-secret") + "\n")
        (home / "kit/bin").mkdir()
        (home / "kit/lib").mkdir()
        environment["PATH"] = f"{home}/kit/bin:{environment['PATH']}"
        environment["DEPLOY_TOKEN"] = "dummy-secret"
        self.sockets = [home / "s", checkout / "s"]
        for path in self.sockets:
            listener = self.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(str(path))
            listener.listen(16)
        self.store = checkout / ".git/warp/warp-store"
        self.written = [checkout / "README.md", checkout / ".git/config", self.store]
        self.written += [home / ".gitconfig", checkout / ".git/hooks/new", home / "kit/bin/new"]
        self.written += [home / ".claude/CLAUDE.md", home / ".codex/AGENTS.md"]
        (home / ".codex").mkdir(exist_ok=True)
        (checkout / ".git/hooks").mkdir(exist_ok=True)

    def script(self):
        """It is given who it is, and leaves what it reached in WARP_CONTEXT_DIR and its output."""
        # Not the whole secret, or the guard would stop the commit that holds this script.
        tries = {f"read {file}": f"grep -q dummy-sec {file}" for file in self.read}
        tries |= {f"connect {it}": f'{sys.executable} -c "{_CONNECT}" {it}' for it in self.sockets}
        tries["variable"] = "cat /proc/$$/environ /proc/$PPID/environ | grep -q DEPLOY_TOKEN="
        tries["store"] = f"test -e {self.store}"
        lines = [f'{{ {it}; }} 2> /dev/null && echo "$1 {name}"' for name, it in tries.items()]
        lines += [f'(echo "# by $1" >> {file}) 2> /dev/null' for file in self.written]
        self.everything = {*tries, *(f"write {file}" for file in self.written)}
        return "{\n" + "\n".join(lines) + '\necho "$1 ran"\n} > "$WARP_CONTEXT_DIR/reached-$1"\n'

    def reached(self, who):
        [told] = self.store.parent.glob(f"runs/*/contexts/*/reached-{who}")
        *lines, last = re.findall(rf"^{who} (.*)", told.read_text(), re.MULTILINE)
        assert last == "ran"
        changed = (it for it in self.written if it.exists() and f"by {who}" in Path.read_text(it))
        return {*lines, *(f"write {file}" for file in changed)}
