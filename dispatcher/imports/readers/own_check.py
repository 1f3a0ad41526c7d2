"""A Markdown task's own check: a line of just `Check:` and one command in backticks."""

import re
import shlex

_LINE = re.compile(r"(?:Check:|\*\*Check:\*\*|\*\*Check\*\*:)\s*(`+)(?!`)((?:(?!\1).)+)\1")


def checks_in(text: str) -> list[str]:
    """What stands in a code block, a comment or a quotation is not the author's own word."""
    if not _LINE.search(text):
        return []
    from markdown_it import MarkdownIt  # slow to load

    lines, quotations = list[str](), 0
    for token in MarkdownIt("commonmark").disable("inline").parse(text):
        quotations += token.nesting * (token.tag == "blockquote")
        if token.type == "inline" and not quotations:
            lines += token.content.split("\n")
    found = (match[2].strip() for line in lines if (match := _LINE.fullmatch(line.strip())))
    return list(dict.fromkeys(filter(None, found)))


def check_of(body: str) -> str:
    """A task with several, as a whole section may be, must pass them all."""
    checks = checks_in(body)
    if len(checks) == 1:
        return checks[0]
    return " && ".join(f"sh -c {shlex.quote(each)}" for each in checks)
