"""The one error that means "mend your input", and the wording that such errors share."""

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
