import re
import shlex
import shutil
import subprocess

import click
import pytest

from dispatcher import locks
from dispatcher.cli.main import warp
from tests.harness import Shell


def commands(group=warp, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield (*path, name), command
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))


COMMANDS = {" ".join(path): command for path, command in commands()}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_with_an_example_that_uses_real_options(name):
    text = COMMANDS[name].get_help(click.Context(COMMANDS[name], info_name=name))
    assert COMMANDS[name].get_short_help_str()
    example = re.split(r"Examples?\b.*:", text)[1]
    assert f"warp {name}" in example
    family = [each for other, each in COMMANDS.items() if f"{other} ".startswith(f"{name} ")]
    known = {option for each in family for param in each.params for option in param.opts}
    for words in re.findall(rf"warp {name}\b(.*?)(?: -- |\||$)", example, re.MULTILINE):
        assert set(re.findall(r" (--[\w-]+)", words)) <= known


@pytest.mark.parametrize("variables", [{}, {"WARP_CONTEXT_DIR": "context"}])
def test_prime_is_short_needs_no_store_and_names_real_commands(tmp_path, variables):
    text = Shell(variables, tmp_path).run("prime").stdout
    assert len(text) < 750  # 300 tokens even at 2.5 characters each
    assert set(re.findall(r"`warp (\w+)", text)) <= set(COMMANDS)
    assert ("warp next" in text) == (not variables)


def test_completion_without_a_shell_names_the_shells(tmp_path):
    assert "bash, zsh, fish" in Shell({}, tmp_path).run("completion", expect=2).stderr


# Each sources the script, then does what its shell does when Tab is pressed at the end of $LINE.
PRESS_TAB = {
    "bash": """
        eval "$(warp completion bash)"
        COMP_WORDS=($LINE); [[ $LINE == *' ' ]] && COMP_WORDS+=('')
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        $(complete -p $COMP_WORDS | cut -d' ' -f5) $COMP_WORDS
        printf '%s\\n' "${COMPREPLY[@]}"
    """,
    "zsh": """
        compdef() { functions[complete-$2]=$1 }
        _describe() { print -l -- ${completions_with_descriptions%%:*} }
        compadd() { print -l -- $completions }
        eval "$(warp completion zsh)"
        words=("${(@s: :)LINE}"); CURRENT=$#words
        complete-$words[1]; true
    """,
    "fish": "warp completion fish | source; complete --do-complete $LINE | cut -f1",
}


def offered(shell, line, program="bash"):
    if shutil.which(program) is None:
        pytest.skip(f"{program} is not installed")
    env = {**shell.env, "LINE": line}
    done = subprocess.run([program, "-c", PRESS_TAB[program]], env=env, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    return sorted(shlex.split(done.stdout.decode()))


@pytest.mark.parametrize("program", PRESS_TAB)
def test_tab_completes_commands_options_and_ticket_ids(real_queue, program):
    real_queue.epic("web#1", children=["web#2", "web#3", "web $(date)"])
    real_queue.claim("web#2", by="ada")
    shell = real_queue.shell
    assert offered(shell, "warp hea", program) == ["heartbeat"]
    assert offered(shell, "warp next --wi", program) == ["--without-label"]
    assert offered(shell, "warp show we", program) == ["web#1", "web#2", "web#3"]
    assert offered(shell, "warp-complete ", program) == ["web#2"]


def test_claim_is_offered_only_what_is_ready(real_queue):
    real_queue.epic("e", children=["r0", "r1"])
    real_queue.claim("r0", by="ada")
    assert offered(real_queue.shell, "warp claim ") == ["r1"]


def test_tab_never_starts_the_store(embedded, tmp_path):
    embedded.run("add", "T", "--id", "t")
    assert offered(embedded, "warp next --parent ") == ["t"]
    embedded.run("stop")
    assert offered(embedded, "warp show ") == []
    assert not locks.is_held(tmp_path / "store" / "redis.lock")
