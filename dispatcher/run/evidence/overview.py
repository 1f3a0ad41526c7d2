"""What `warp doctor` says of how a repository's files are sorted."""

from pathlib import Path

from dispatcher.doctor import Check
from dispatcher.git.repository import Repository
from dispatcher.presenting import counted, inline
from dispatcher.run.config import Config
from dispatcher.run.evidence.kinds import Kind
from dispatcher.run.evidence.layout import Layout
from dispatcher.run.evidence.sections import has_test_sections
from events.errors import WarpError

_EXAMPLES = 4
_SHOWN = {
    Kind.TEST: ("test files", "test file"),
    Kind.CHECK: ("check files", "check file"),
    Kind.CODE: ("code", "code file"),
}


def check_sorting(folder: Path, config: Config) -> list[Check]:
    """Nothing, outside a repository or before its first commit."""
    try:
        repository = Repository(folder)
        layout = Layout(repository, repository.head(), config)
    except WarpError:
        return []
    checks = []
    for kind, (name, noun) in _SHOWN.items():
        paths = layout.of_kind(kind)
        # From all over the list, so that a folder which does not belong is likely to show.
        examples = paths[:: max(1, len(paths) // _EXAMPLES)][:_EXAMPLES]
        joint = ", such as " if len(paths) > len(examples) else ": " * bool(paths)
        message = inline(f"{counted(len(paths), noun)}{joint}{', '.join(examples)}.")
        if kind is Kind.CHECK and (manifests := list(filter(has_test_sections, layout.files))):
            named = ", ".join(sorted({Path(path).name for path in manifests}))
            message += f" Any test settings in {named} count too."
        if kind is Kind.TEST and not paths:
            hint = "No ticket can then be shown to be tested. If there are some, use --test-files."
            checks.append(Check(name, "warning", message, hint))
        else:
            checks.append(Check(name, "ok", message))
    return checks
