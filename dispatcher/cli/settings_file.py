"""warp.toml as the defaults of `warp run`'s options. Its keys are the options' own names."""

import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import click
import msgspec

from dispatcher.cli.options import SECONDS
from dispatcher.cli.output import say
from dispatcher.presenting import quoted
from dispatcher.run.config import Config
from dispatcher.run.profiles import Profile
from dispatcher.run.settings.file import SettingsFile
from events.errors import BadInput
from events.times import spell_duration

AGENTS = "agents"
_FOR_ONE_COMMAND = ("config", "save", "trust", "json", "redo-missing", "accept-missing")
_PATHS = ("backlog", "prompt", "worker-dir", "sandbox-read", "sandbox-write")
_VARIABLES = {
    "queue": "WARP_QUEUE",
    "redis-url": "WARP_REDIS_URL",
    "agent": "WARP_AGENT",
    "loop": "WARP_LOOP",
    "affinity-scope": "WARP_AFFINITY_SCOPE",
}
_PASSWORD = re.compile(r"://[^\s/@]*:[^\s/]+@|://\S*[?&]password=")
_OF_AN_AGENT = [each.encode_name for each in msgspec.structs.fields(Profile)]


def key_of(option: click.Parameter) -> str:
    return option.opts[0].removeprefix("--")


def with_no_forms(command: click.Command) -> click.Command:
    """So that a flag can switch off what the file switches on."""
    for option in _options_of(command).values():
        if option.is_flag and key_of(option) not in _FOR_ONE_COMMAND:
            option.secondary_opts.append(f"--no-{key_of(option)}")
    return command


def require_accepted(file: SettingsFile, is_named: bool) -> None:
    """A flag that names it accepts it. Otherwise a terminal shows it and asks."""
    if is_named:
        return file.accept()
    if file.is_accepted():
        return None
    why = f"{file.name} names commands to run, and may have come with a clone"
    if sys.stdin.isatty() and sys.stderr.isatty():
        say("\n".join([f"{why}:", *quoted(file.text())]), err=True)
        if click.confirm("Use it in this checkout, now and from now on?", err=True):
            return file.accept()
    raise BadInput("not_trusted", f"{why}.", "Read it, and then accept it once with --trust.")


def read_settings(file: SettingsFile, command: click.Command) -> dict[str, Any]:
    """By the names under which the command's handler gets them. `agents` has the profiles."""
    options, values = _options_of(command), dict[str, Any]()
    for key, value in file.read().items():
        if key == AGENTS:
            values[AGENTS] = _profiles(file, value)
        elif key in _FOR_ONE_COMMAND:
            raise file.fault(f"{key} is for one command only.", f"Give --{key} when you need it.")
        elif (option := options.get(key)) is None:
            known = [each for each in (*options, AGENTS) if each not in _FOR_ONE_COMMAND]
            raise file.fault(*_unknown(key, known))
        elif not os.environ.get(_VARIABLES.get(key, "")):
            value = _converted(file, key, option, value, command)
            values[str(option.name)] = not value if f"--{key}" in option.secondary_opts else value
    if values.get("drivers") and AGENTS in values:
        raise file.fault("with and [[agents]] both say who works.", "Keep one of them.")
    return values


def flags_given(context: click.Context) -> dict[str, Any]:
    typed = click.core.ParameterSource.COMMANDLINE
    given = context.params.items()
    return {name: value for name, value in given if context.get_parameter_source(name) is typed}


def from_root(flags: Mapping[str, Any], command: click.Command, root: Path) -> dict[str, Any]:
    """The flags, with each path as it would be typed in the checkout's root."""
    names = {option.name for key, option in _options_of(command).items() if key in _PATHS}
    moved = {
        name: path_from(root, it) if isinstance(it, str) else tuple(path_from(root, p) for p in it)
        for name, it in flags.items()
        if name in names
    }
    return {**flags, **moved}


def path_from(root: Path, path: str) -> str:
    is_fixed = os.path.isabs(path) or path.startswith("~") or Path.cwd() == root
    return path if is_fixed else os.path.relpath(path, root)


def as_written(flags: Mapping[str, Any], command: click.Command) -> dict[str, Any]:
    """The flags as the file holds them. Raises BadInput for one that it may not hold."""
    written: dict[str, Any] = {}
    for option in set(_options_of(command).values()):
        if option.name in flags:
            key, value = key_of(option), flags[option.name]
            if key in _FOR_ONE_COMMAND:
                message = f"--{key} is for one command only, so it is not saved."
                raise BadInput("bad_usage", message, "Leave it out of --save.")
            written[key] = _spelled(option, value)
            written |= {each.removeprefix("--"): None for each in option.secondary_opts}
    if AGENTS in flags:
        written |= {"with": None, AGENTS: [_table(each) for each in flags[AGENTS]]}
    for key, value in written.items():
        if _PASSWORD.search(" ".join(_texts(value))):
            message = f"{key} holds a URL with a password, so it is not saved."
            hint = f"Keep the URL in {_VARIABLES.get(key, 'a variable')} instead."
            raise BadInput("bad_usage", message, hint)
    order = [*map(key_of, command.params), AGENTS]
    return dict(sorted(written.items(), key=lambda it: order.index(it[0]) if it[0] in order else 0))


def blamed_on(
    file: SettingsFile, error: BadInput, names: Collection[str], command: click.Command
) -> BadInput:
    """The error, with the file's name if it is about a flag that the file gave."""
    keys = (key for key, option in _options_of(command).items() if option.name in names)
    if any(re.search(rf"--{key}(?![\w-])", error.message) for key in keys):
        return file.fault(error.message, error.hint)
    return error


def _options_of(command: click.Command) -> dict[str, click.Option]:
    return {
        flag.removeprefix("--"): option
        for option in command.params
        if isinstance(option, click.Option)
        for flag in (*option.opts, *option.secondary_opts)
        if flag.startswith("--") and not flag.startswith("--no-")
    }


def _converted(
    file: SettingsFile, key: str, option: click.Option, value: Any, command: click.Command
) -> Any:
    kind, allowed = _kind_of(option)
    try:
        if option.multiple:
            value = msgspec.convert([value] if isinstance(value, str) else value, list[str])
        else:
            value = msgspec.convert(value, kind)
        context = click.Context(command)
        value = option.type_cast_value(context, str(value) if option.type is SECONDS else value)
        return option.callback(context, option, value) if option.callback else value
    except msgspec.ValidationError:
        raise file.fault(f"{key} must be {allowed}.") from None
    except click.BadParameter as error:
        raise file.fault(f"{key}: {error.message}") from None


def _kind_of(option: click.Option) -> tuple[Any, str]:
    if option.is_flag:
        return bool, "true or false"
    if option.multiple:
        return list[str], 'a list of texts, such as ["a", "b"]'
    if option.type is SECONDS:
        return str | float, 'a duration, such as "30m"'
    if isinstance(option.type, click.types.IntParamType):
        return int, "a whole number, with no quotes"
    if isinstance(option.type, click.types.FloatParamType):
        return float, "a number, with no quotes"
    if isinstance(option.type, click.Choice):
        return str, f"one of {', '.join(option.type.choices)}, in quotes"
    return str, "text, in quotes"


def _profiles(file: SettingsFile, value: Any) -> list[Profile]:
    if not (isinstance(value, list) and all(isinstance(each, dict) for each in value)):
        raise file.fault("each agent needs a line [[agents]], with two pairs of brackets.")
    profiles = []
    for number, table in enumerate(value, 1):
        for key in table.keys() - _OF_AN_AGENT:
            message, hint = _unknown(key, _OF_AN_AGENT)
            above = "The run's own settings go above the first [[agents]]."
            raise file.fault(f"in agent {number}, {message}", f"{hint} {above}")
        try:
            profile = msgspec.convert({"name": ""} | table, Profile)
        except msgspec.ValidationError as error:
            raise file.fault(f"in agent {number}: {error}.".replace("$.", "")) from None
        name = profile.name or profile.driver or os.path.basename("".join(profile.command[:1]))
        profiles.append(msgspec.structs.replace(profile, name=name or f"agent-{number}"))
    try:
        return list(Config(agents=profiles).agents)
    except BadInput as error:
        raise file.fault(error.message, error.hint) from None


def _unknown(key: str, known: list[str]) -> tuple[str, str]:
    [nearest] = get_close_matches(key.lower().replace("_", "-"), known, n=1, cutoff=0)
    return f"there is no key {key!r}.", f"The nearest is {nearest}."


def _spelled(option: click.Option, value: Any) -> Any:
    if option.type is SECONDS:
        return spell_duration(round(1000 * value))
    if isinstance(value, dict):
        return [f"{word}={meaning}" for word, meaning in value.items()]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return list(value) if isinstance(value, tuple) else value


def _table(profile: Profile) -> dict[str, Any]:
    fields = msgspec.to_builtins(profile).items()
    return {key: list(it) if isinstance(it, tuple) else it for key, it in fields if it}


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
    elif isinstance(value, str):
        yield value
