"""Finding the scripts that a command runs, and those that they call by name. There is no I/O."""

import contextlib
import json
import posixpath
import re
import shlex
from collections.abc import Callable, Collection, Iterable
from itertools import pairwise

from dispatcher.run.evidence.languages import TASK_FILES

Read = Callable[[str], str | None]
"""Gives the text of a file of the project, or None if there is no such file."""

_STEP = re.compile(r"""(?:'[^'\n]*'|"[^"\n]*"|[^;&|\n`])+""")
_OWN_FOLDER = re.compile(r"""\$\((cd ["']?\$\()?dirname [^)]*\)(?(1)[^)]*\))""")
_SUBSTITUTION = re.compile(r"\$\(([^()]* [^()]*)\)")
# These run whatever the next word names. So may a variable, such as $PYTHON.
_RUNS_THE_NEXT = re.compile(
    r"(ba|da|z)?sh|\.|source|python[\d.]*|node|tsx|ts-node|deno|ruby|perl|php|pwsh|exec|env|time"
    r"|timeout|nice|sudo|xvfb-run|uv|poetry|pipenv|pdm|hatch|bundle|npx|run|cross-env|if|then"
    r"|else|do|!|\{|\(|\d+[smh]?|\w+=.*|-.*|\$[({]?\w+[)}]?"
)
_PACKAGE_MANAGERS = ("npm", "yarn", "pnpm", "bun")
_SETTINGS_FLAGS = ("-c", "--config", "-f", "--file", "--makefile", "-r", "--require", "--rcfile")
_SOURCE_FOLDERS = ("src", "lib", "app")  # a script that runs one of their files is testing it
_RULE = re.compile(r"^([^\s:=#][^:=#\n]*)::?(?!=)(.*)\n((?:(?:[ \t#].*)?\n)*)", re.MULTILINE)


def scripts_of(
    commands: Iterable[str], folder: str, read: Read, but_in: Collection[str] = _SOURCE_FOLDERS
) -> set[str]:
    """For shell commands that start in this folder of the project.

    Some may not exist: a new GNUmakefile would take the place of the Makefile.
    """
    search = _Search(read, but_in)
    for command in commands:
        search.follow(command, folder)
    return search.found


class _Search:
    def __init__(self, read: Read, but_in: Collection[str]) -> None:
        self.found: set[str] = set()
        self._read, self._but_in = read, but_in
        self._followed: set[tuple[str, str]] = set()

    def follow(self, text: str, folder: str, home: str = "") -> None:
        """`home` is the folder of the script that holds the text."""
        if (text, folder) in self._followed:
            return
        self._followed.add((text, folder))
        text = _OWN_FOLDER.sub("$HERE", re.sub(r"\\\n|(?m:^\s*#.*)", " ", text))
        for step in (*_SUBSTITUTION.findall(text), *_STEP.findall(text)):
            match _words(step):
                case ["cd", place, *_] if "$" not in place:
                    folder = _joined(folder, place)
                case words:
                    self._command(words, folder, home)

    def _command(self, words: list[str], folder: str, home: str) -> None:
        for number, word in enumerate(words):
            program, rest = posixpath.basename(word), words[number + 1 :]
            if " " in word:  # as after `sh -c`
                self.follow(word, folder, home)
            elif program in TASK_FILES or word in ("$(MAKE)", "${MAKE}"):
                self._tasks(TASK_FILES.get(program, TASK_FILES["make"]).split(), rest, folder)
            elif program in _PACKAGE_MANAGERS:
                self._package_scripts(rest, folder)
            else:
                is_on_path = not number and "/" not in word
                is_script = not is_on_path and self._script(word, folder, home)
                if not is_script and _RUNS_THE_NEXT.fullmatch(word if "=" in word else program):
                    continue
            for name in _values(rest, _SETTINGS_FLAGS):
                self._script(name, folder, home)
            return

    def _script(self, word: str, folder: str, home: str) -> bool:
        name = re.sub(r"^.*(\$\w+|[)}])/", "", word)  # such as $ROOT/lib.sh
        for path in dict.fromkeys(_joined(each, name) for each in (folder, home, "")):
            if (text := self._read(path)) is not None:
                if path.partition("/")[0] not in self._but_in:
                    self.found.add(path)
                    if _is_shell(path, text):
                        self.follow(text, folder, posixpath.dirname(path))
                return True
        return False

    def _tasks(self, names: list[str], words: list[str], folder: str) -> None:
        """Only the recipes that are asked for: another may well run the project's own program."""
        for place in _values(words, ("-C", "--directory")):
            folder = _joined(folder, place)
        files = _values(words, ("-f", "--file", "--makefile")) or names
        paths, rules = [_joined(folder, name) for name in files], []
        for path in paths:  # which grow by what they include
            self.found.add(path)
            text = (self._read(path) or "").replace("\\\n", " ") + "\n"
            included = " ".join(re.findall(r"(?m)^-?include +(.*)", text)).split()
            paths.extend({_joined(folder, name) for name in included} - set(paths))
            rules += [(it[0].split(), it[1], it[2]) for it in _RULE.findall(text)]
        targets = [name for names, _, _ in rules for name in names if not name.startswith(".")]
        wanted = [word for word in words if word in targets] or targets[:1]
        for target in wanted:
            for _, needs, recipe in (rule for rule in rules if target in rule[0]):
                needed, _, inline = needs.partition(";")
                wanted.extend(set(needed.split()) - set(wanted))
                for line in (inline, *recipe.splitlines()):
                    self.follow(line.lstrip("\t @+-"), folder)

    def _package_scripts(self, words: list[str], folder: str) -> None:
        scripts, path = {}, _joined(folder, "package.json")
        self.found.add(path)
        with contextlib.suppress(ValueError, LookupError, TypeError):
            scripts = dict(json.loads(self._read(path) or "")["scripts"])
        for word in words:
            for name in (
                f"{when}{'test' if word == 't' else word}" for when in ("pre", "", "post")
            ):
                self.follow(str(scripts.get(name, "")), folder)


def _words(step: str) -> list[str]:
    try:
        return shlex.split(step, comments=True)
    except ValueError:  # the step was cut inside a quotation
        return re.sub("[\"']", "", step).split()


def _values(words: list[str], flags: tuple[str, ...]) -> list[str]:
    parts = [
        part for word in words for part in (word.split("=", 1) if word[:2] == "--" else [word])
    ]
    return [value for flag, value in pairwise(parts) if flag in flags]


def _joined(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))


def _is_shell(path: str, text: str) -> bool:
    if text.startswith("#!"):
        return re.match(r"#!.*\b(ba|da|z)?sh\b", text) is not None
    return posixpath.splitext(path)[1] in ("", ".sh", ".bash")
