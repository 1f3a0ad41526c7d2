"""The entry points, and the table of commands. A command's module is imported only to run it."""

import os
import re
import sys
from difflib import get_close_matches
from importlib import import_module
from typing import NoReturn

import click

from dispatcher.cli.output import show_error
from dispatcher.version import __version__
from events.errors import BadInput, WarpError

# Section, then command name, then the module that defines it under that name.
COMMANDS = {
    "Start": {
        "demo": "demo",
        "init": "store",
        "doctor": "doctor",
        "import": "importing",
        "run": "run",
    },
    "Agents": {
        "ready": "agents",
        "next": "agents",
        "claim": "agents",
        "heartbeat": "heartbeat",
        "complete": "agents",
        "release": "agents",
        "ask": "agents",
        "prime": "prime",
        "mcp": "mcp",
        "fleet": "fleet",
    },
    "Tickets": {
        "add": "tickets",
        "edit": "tickets",
        "close": "tickets",
        "reopen": "tickets",
        "dismiss": "tickets",
        "show": "tickets",
        "list": "tickets",
        "diff": "landed",
        "approve": "approve",
        "reject": "landed",
        "kept": "kept",
        "discard": "kept",
    },
    "Look": {
        "status": "status",
        "web": "web",
        "affinity": "affinity",
        "report": "report",
        "output": "attempt_output",
        "why": "why",
        "log": "log",
        "replay": "replay",
        "stats": "stats",
        "simulate": "simulate",
    },
    "Operate": {
        "pause": "settings",
        "resume": "settings",
        "config": "settings",
        "serve": "store",
        "stop": "store",
        "drift": "audit",
        "rebuild": "audit",
        "export": "audit",
        "restore": "audit",
        "completion": "completion",
    },
}
_MODULES = {name: module for section in COMMANDS.values() for name, module in section.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in _MODULES else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        named = next((word for word in args if word in _MODULES), None)
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if named is None:
                raise
            ctx.fail(f"Options go after the command, as in `warp {named} {error.option_name}`.")

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        unknown = args[0] not in _MODULES and not ctx.resilient_parsing
        if unknown and (near := get_close_matches(args[0], _MODULES, n=1, cutoff=0.7)):
            ctx.fail(f"No such command {args[0]!r}. Did you mean {near[0]!r}?")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(name, _load(name).get_short_help_str(66)) for name in section])


def _load(name: str) -> click.Command:
    module = import_module(f"dispatcher.cli.{_MODULES[name]}")
    # `import`, `next` and `list` cannot be Python names as they are.
    command: click.Command = getattr(module, f"{name}_", None) or getattr(module, name)
    if "COMP_CWORD" in os.environ:  # a shell is asking for completions
        import_module("dispatcher.cli.completion").offer_tickets(command)
    return command


@click.group(cls=_Commands)
@click.version_option(__version__, prog_name="warp")
def warp() -> None:
    """Hand tickets to coding agents, keeping each in the epics that it already knows.

    Try `warp demo`. Every command has --help, with an example.
    """


def main(name: str | None = None) -> NoReturn:
    """Every failure ends here, as a message or as JSON, and an exit code."""
    arguments = sys.argv[1:]
    as_json = "--json" in (arguments[: arguments.index("--")] if "--" in arguments else arguments)
    command, program = (_load(name), f"warp-{name}") if name else (warp, "warp")
    try:
        code = command.main(
            arguments, program, standalone_mode=False, help_option_names=["-h", "--help"]
        )
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        code = error.exit_code
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        hint = f"See `{context.command_path if context else program} --help`."
        # A misplaced URL is quoted back, and any part of it may be a password.
        message = re.sub(r"(?is)\b((?:redis[\w+]*|unix)://).*", r"\1…", error.format_message())
        message = message.replace("\n\t", " ")  # click gives each choice a line of its own
        code = show_error(BadInput("bad_usage", message, hint), as_json)
    except WarpError as error:
        code = show_error(error, as_json)
    except MemoryError as error:
        error.__traceback__ = None  # its frames hold what filled the memory
        message = "There is not enough memory for this."
        code = show_error(BadInput("too_large", message, "Use a larger machine."), as_json)
    except click.Abort:
        code = 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 141
    sys.exit(code if isinstance(code, int) else 0)


def affinity() -> NoReturn:
    main("affinity")


def claim() -> NoReturn:
    main("claim")


def complete() -> NoReturn:
    main("complete")


def heartbeat() -> NoReturn:
    main("heartbeat")


def ready() -> NoReturn:
    main("ready")


def release() -> NoReturn:
    main("release")
