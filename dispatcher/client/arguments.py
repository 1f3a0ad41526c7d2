"""Refusing a Python argument of the wrong type by its name, before it can reach the wire."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from msgspec import UNSET, Struct, ValidationError, convert, defstruct

from events.attempts import Report
from events.errors import BadInput

F = TypeVar("F", bound=Callable[..., Any])

# msgspec has no type for "a name, or any iterable of names", so the calls check those themselves.
_LEFT_TO_THE_CALL = {"labels", "without_labels", "after", "tickets", "ask", "reader"}


def type_checked(function: F) -> F:
    """The function, raising BadInput for an argument after the first that defies its annotation."""
    code = function.__code__
    names = code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]

    @functools.cache
    def signature() -> type[Struct]:
        types = function.__annotations__
        fields = [(name, types[name], None) for name in names if name not in _LEFT_TO_THE_CALL]
        return defstruct("Arguments", fields)

    @functools.wraps(function)
    def checked(first: object, /, *args: object, **kwargs: object) -> Any:
        if args or kwargs:
            given = (*zip(names, args, strict=False), *kwargs.items())
            arguments = {name: value for name, value in given if value is not UNSET}
            try:  # from attributes, so that a subclass of `Claim` passes for one
                convert(arguments, signature(), from_attributes=True)
            except (ValidationError, UnicodeEncodeError) as error:
                raise BadInput("bad_input", f"An argument is not valid: {error}.") from None
        return function(first, *args, **kwargs)

    return cast("F", checked)


def report_fields(given: dict[str, Any]) -> dict[str, Any]:
    """Keyword arguments as the fields of a report. `usage` may be a dict, and None is unset."""
    if not (given := {name: value for name, value in given.items() if value is not None}):
        return given
    try:
        report = convert(given, Report)
    except ValidationError as error:
        raise BadInput("bad_input", f"The report is not valid: {error}.") from None
    return {name: getattr(report, name) for name in given}
