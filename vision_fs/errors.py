"""The error that a user can put right."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class VfsError(ValueError):
    """Bad input or a job past a limit. The message is one line: the cause, then the way out."""


def listing(names: Sequence[str], most: int = 6) -> str:
    """Quote names for a message: all of a few, or the first and last of many, with their number."""
    if len(names) <= most:
        return ", ".join(map(repr, names))
    return f"{listing(names[: most - 2], most)}, ..., {listing(names[-2:])} ({len(names):,} in all)"


def unknown(what: str, name: str, known: Iterable[str], advice: str = "") -> VfsError:
    """Return the error for a name that is not among `known`, with the likeliest intended one."""
    names = list(known)
    guesses = "".join(f" Did you mean {guess!r}?" for guess in get_close_matches(name, names, n=1))
    return VfsError(f"Unknown {what} {name!r}.{guesses} {advice or 'Choose from: ' + ', '.join(names)}.")
