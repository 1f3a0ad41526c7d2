"""The stand-in's agent. It keeps no state: each step follows from the conversation it is sent.

A ticket's body holds its script, and an epic's body the script for its priming turn. Each line is
one step, split as a shell would:

    @know FILE [TOKENS]       read it, unless the conversation holds it and it has not changed
    @read FILE [TOKENS]       read it
    @write FILE TEXT [TOKENS]
    @sh COMMAND
    @mcp TOOL JSON
    @say TEXT                 the last message; without it, "Finished." and a closing block
    @then                     the steps below answer the next prompt that has no script: a repair
    @again                    the steps below replace those above, once the prompt tells of
                              finished subtasks or of a person's note
    @review TEXT              the steps below answer a reviewer's prompt that shows TEXT in the work

TOKENS is how much the agent says along with the step. A file that `@know` names starts with the
line `heading(FILE)`, by which the agent sees that it has been read.
"""

import re
import shlex

from tests.standin.conversation import Answer

BLOCK = '```warp\\n{"status": "done"}\\n```'
_STEP = re.compile(r"^@(?:know|read|write|sh|mcp|say|then|again)\b.*", re.MULTILINE)
_COMPACTION = re.compile("detailed summary|CHECKPOINT COMPACTION")
_SECOND_TIME = re.compile("subtasks are finished|A note from a person")
_ARGUMENTS = {"know": 1, "read": 1, "write": 2, "sh": 1, "mcp": 2}


def heading(path):
    return f"contents-of:{path}:"


def answer(request):
    blocks = request.blocks
    prompts = [n for n, block in enumerate(blocks) if block.kind == "prompt"]
    scripted = [n for n in prompts if _STEP.search(blocks[n].text)]
    if not scripted or not request.tools or _COMPACTION.search(blocks[prompts[-1]].text):
        return Answer("A title, or a summary.")
    ticket = blocks[scripted[-1]].text.rpartition("# Your ticket")[2]  # not its parent's script
    ticket, *reviews = ticket.split("\n@review ")
    if "\n# Your review\n" in blocks[scripted[-1]].text:
        work = reviews[-1].partition("\n# The work\n")[2]
        ticket = next(each for each in reviews if each.partition("\n")[0] in work)
    first, _, again = ticket.partition("\n@again\n")
    parts = [[]]
    for line in _STEP.findall(again if _SECOND_TIME.search(again) else first):
        if line.strip() == "@then":
            parts.append([])
        else:
            parts[-1].append(shlex.split(line[1:]))
    steps = parts[min(_prompts_since(blocks, scripted[-1]), len(parts) - 1)]

    before, since = blocks[: prompts[-1] + 1], blocks[prompts[-1] + 1 :]
    steps = [step for step in steps if step[0] != "know" or not _knows(before, step[1])]
    taken = sum(block.kind == "result" for block in since)
    verb, *words = steps[taken] if taken < len(steps) else ("say", f"Finished.\\n{BLOCK}")
    if verb == "say":
        return Answer(words[0].replace("\\n", "\n"))
    arguments, talk = words[: _ARGUMENTS[verb]], words[_ARGUMENTS[verb] :]
    return Answer(
        text="hmm " * int(talk[0]) if talk else "",
        action="read" if verb == "know" else verb,
        arguments=arguments,
    )


def _prompts_since(blocks, start):
    """Several blocks of one message, with no answer between them, are one prompt."""
    count, answered = 0, False
    for block in blocks[start + 1 :]:
        if block.kind == "prompt":
            count, answered = count + answered, False
        elif block.kind == "result":
            answered = True
    return count


def _knows(blocks, path):
    """A later prompt that names the file, outside its script, says that it has changed."""
    for block in reversed(blocks):
        if block.kind == "prompt" and path in _STEP.sub("", block.text):
            return False
        if block.kind == "result" and heading(path) in block.text:
            return True
    return False
