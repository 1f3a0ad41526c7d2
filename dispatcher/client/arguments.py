"""Refusing a Python argument of the wrong type by its name, before it can reach the wire."""

import functools
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin

from msgspec import UnsetType, ValidationError, convert

from events.attempts import Report
from events.errors import BadInput

F = TypeVar("F", bound=Callable[..., Any])


class _Expected:
    """What an annotation admits, as far as a value's class can show."""

    def __init__(self, annotation: Any) -> None:
        self.classes: list[type] = []
        self.literals: list[object] = []
        self._admit(annotation)
        self.exact = frozenset(self.classes)

    def check(self, name: str, value: object) -> None:
        # To Python a bool is an int, but `priority=True` is a slip.
        classes = tuple(each for each in self.classes if each is not int or type(value) is not bool)
        if isinstance(value, classes) or (isinstance(value, str) and value in self.literals):
            return
        shown = [each for each in self.classes if each is not UnsetType]
        choices = [*map(repr, self.literals), *map(_name, shown)]
        given = repr(value[:40]) if isinstance(value, str) else _name(type(value))
        raise BadInput("bad_input", f"`{name}` must be {' or '.join(choices)}, not {given}.")

    def _admit(self, annotation: Any) -> None:
        origin = get_origin(annotation)
        if origin in (Union, UnionType):
            for each in get_args(annotation):
                self._admit(each)
        elif origin is Literal:
            self.literals += get_args(annotation)
        elif annotation is float:
            self.classes += (int, float)
        else:
            kind = origin or annotation
            self.classes.append(kind if isinstance(kind, type) and kind is not Any else object)


def _name(kind: type) -> str:
    return "None" if kind is NoneType else kind.__name__


def type_checked(function: F) -> F:
    """The function, raising BadInput for an argument after the first that defies its annotation."""
    code = function.__code__
    positional = code.co_varnames[1 : code.co_argcount]
    expected: dict[str, _Expected] = {}

    def check(name: str, value: object) -> None:
        if name not in expected:
            expected[name] = _Expected(function.__annotations__.get(name, object))
        if type(value) not in expected[name].exact:
            expected[name].check(name, value)

    @functools.wraps(function)
    def checked(first: object, /, *args: object, **kwargs: object) -> Any:
        if args:
            for name, value in zip(positional, args, strict=False):
                check(name, value)
        if kwargs:
            for name, value in kwargs.items():
                check(name, value)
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
