"""The `jaxdrive` command."""

import contextlib
import logging
import sys
from collections.abc import Sequence

import tyro

from jaxdrive.cli import output
from jaxdrive.cli.commands import COMMANDS
from jaxdrive.core.errors import InputError


def main(arguments: Sequence[str] | None = None) -> int:
    command = tyro.extras.subcommand_cli_from_dict(
        COMMANDS,
        prog="jaxdrive",
        description="Train, explain and test-drive end-to-end driving networks.",
        args=arguments,
        config=(tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone),
    )
    log = logging.getLogger("jaxdrive")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    try:
        with contextlib.redirect_stdout(sys.stderr):  # Standard output is for the result alone.
            result = command()
    except InputError as error:
        log.error(output.printable(f"error: {error}"))
        return 2
    except OSError as error:
        log.error(
            output.printable(f"error: {error}. Check the path, its rights and the free space.")
        )
        return 2
    except KeyboardInterrupt:
        log.error("Interrupted. The same command carries on from what was saved.")
        return 130
    for warning in output.warnings(result):
        log.warning(output.printable(f"warning: {warning}"))
    print(output.as_json(result) if command.json else output.printable(output.as_text(result)))
    return 0
