"""Checks of the options that public calls take."""

from collections.abc import Iterable
from typing import Any


def require_count(name: str, value: Any, least: int = 1) -> None:
    """Refuse anything but a whole number of at least `least`."""
    if not hasattr(value, "__index__") or value < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}.")


def require_choice(name: str, value: Any, allowed: Iterable[Any]) -> None:
    """Refuse anything but one of the `allowed` values."""
    if value not in (allowed := tuple(allowed)):
        choices = ", ".join(repr(choice) for choice in allowed if choice is not None)
        raise ValueError(f"Unknown {name} {value!r}. Choose one of {choices}.")
