"""Checks of the arguments that public calls take."""

import operator
from collections.abc import Iterable
from typing import Any


def require_count(name: str, value: Any, least: int = 1) -> None:
    """Refuse anything but a whole number of at least `least`."""
    try:
        allowed = operator.index(value) >= least
    except TypeError:
        allowed = False
    if not allowed:
        raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}.")


def require_choice(name: str, value: Any, allowed: Iterable[Any]) -> None:
    """Refuse anything but one of the `allowed` values."""
    if value not in (allowed := tuple(allowed)):
        choices = ", ".join(repr(choice) for choice in allowed if choice is not None)
        raise ValueError(f"Unknown {name} {value!r}. Choose one of {choices}.")


def require_kind(name: str, value: Any, kind: type, example: str) -> None:
    """Refuse anything but an instance of `kind`."""
    if not isinstance(value, kind):
        given = f"the class {value.__name__}" if isinstance(value, type) else type(value).__name__
        raise ValueError(f"{name} must be a {kind.__name__}, such as {example}, not {given}.")
