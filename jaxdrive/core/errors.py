"""The error that stands for a user's mistake, as opposed to a bug."""

import contextlib
from collections.abc import Iterator


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy; the command line exits with 2."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


@contextlib.contextmanager
def blaming(culprit: str, remedy: str) -> Iterator[None]:
    """Whatever the user's code raises is the user's to mend."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{culprit} failed with {type(error).__name__}: {error}. {remedy}"
        ) from error
