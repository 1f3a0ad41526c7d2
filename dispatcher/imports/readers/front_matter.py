"""The YAML between two `---` lines at the top of a Markdown file."""

import re
from typing import TypeVar

import msgspec
import yaml

from dispatcher.imports.messages import fault

FRONT_MATTER_CHARACTERS = 64 * 1024
FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)

_Shape = TypeVar("_Shape")


def read_front_matter(text: str, shape: type[_Shape], whose: str) -> _Shape:
    if len(text) > FRONT_MATTER_CHARACTERS:
        cause = f"The front matter passes the limit of {FRONT_MATTER_CHARACTERS} characters."
        raise fault(1, cause, code="too_large")
    try:
        # This loader keeps every value as text, and never copies what an alias names.
        fields = yaml.load(text, yaml.BaseLoader)
        if isinstance(fields, dict):
            fields = {name: value for name, value in fields.items() if value not in ("null", "~")}
        return msgspec.convert(fields, shape)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 2 if error.problem_mark else 1
        hint = "Put a value that holds a colon in quotes."
        raise fault(line, f"The front matter is not YAML: {error.problem}.", hint) from None
    except (yaml.YAMLError, msgspec.ValidationError) as error:
        raise fault(1, f"The front matter is not {whose}: {error}.") from None
    except RecursionError:
        raise fault(1, "The front matter is nested too deeply.") from None
