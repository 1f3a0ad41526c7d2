"""Finding the cause in the output of a command that failed."""

import re

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# The most telling first: a failing test by name, then an error's own message, then any complaint.
_CAUSES = [
    re.compile(pattern)
    for pattern in (
        r"^(FAILED|FAIL:|ERROR:? \S+ [-(]|--- FAIL|not ok|FAIL\s+\S|[✕✗✖●]\s)|\.\.\. FAILED$"
        r"|^ERROR \S+\.py\b",  # pytest could not import that file
        r"^[\w.]*(Error|Exception)\b.*:|(?i:\b(error(\[\w+\]| TS\d+)?|fatal|panic):)|panicked at",
        r"(?i)(?<!\b0 )\b(fail(s|ed|ure|ing)?|errors?|denied|not found|cannot|invalid|expired)\b",
    )
]
_WRAPPER = re.compile(r"g?make(\[\d+\])?: |npm (ERR!|error) |error: (test failed|[Rr]ecipe )")


def failing_line(output: str) -> str:
    """The line of a failed command's output that is likeliest to name the cause."""
    lines = [line.strip()[:300] for line in _COLOUR.sub("", output).splitlines() if line.strip()]
    lines = [line for line in lines if not _WRAPPER.match(line)] or lines
    test, *others = _CAUSES
    found = [
        filter(test.search, lines),
        *(filter(cause.search, reversed(lines)) for cause in others),
        reversed(lines),
    ]
    return next((line for candidates in found for line in candidates), "")


def failure_reason(what_happened: str, output: str) -> str:
    """Such as `--verify exited with 1: FAILED test_total`."""
    return ": ".join(filter(None, (what_happened, failing_line(output))))
