"""The one error that means "mend your input", and the wording that messages share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake in the user's files, settings or arguments; the message says how to mend it.

    The command line prints it without a traceback and exits with status 2.
    """


def setting_error(key: str, problem: object) -> InputError:
    return InputError(f"credit.yaml, {key}: {problem}")


@contextmanager
def in_setting(key: str) -> Iterator[None]:
    """Lay a mistake that the block finds at the door of this key of credit.yaml."""
    try:
        yield
    except InputError as error:
        raise setting_error(key, error) from None


def suggestion(name: object, known: Iterable[object]) -> str:
    """A sentence offering the known name nearest to `name`, or else all of them."""
    spelling = {str(option).lower(): str(option) for option in known}
    nearest = get_close_matches(str(name).lower(), spelling, n=1)
    if nearest:
        return f"Did you mean '{spelling[nearest[0]]}'?"
    return f"Known: {', '.join(list(spelling.values())[:30]) or 'none'}."


def counted(number: float, noun: str) -> str:
    """
    >>> counted(1, "file"), counted(1200, "row")
    ('1 file', '1,200 rows')
    """
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[object], most: int = 6) -> str:
    """
    >>> listed("abc"), listed("abcd", most=2)
    ('a, b and c', 'a, b and 2 more')
    """
    words = [str(item) for item in items]
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
