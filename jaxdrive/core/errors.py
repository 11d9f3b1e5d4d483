"""The error that stands for a user's mistake, as opposed to a bug."""


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy; the command line exits with 2."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)
