"""The entry point: finds the command, and turns a refusal into one line."""

import gc
import os
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from io import TextIOWrapper
from typing import cast

import typer

from litecanary.errors import InputError
from litecanary_cli.options import Group
from litecanary_cli.output.terminal import warn

BAD_INPUT = 2
OUTPUT_CLOSED = 141  # as a shell reports SIGPIPE
ABOUT = """Canary releases of a model or a prompt behind a LiteLLM alias.

Commands connect to the API at LITECANARY_URL with LITECANARY_TOKEN, or else to the Redis at
LITECANARY_REDIS_URL, or else to the Redis that `litecanary up` is running.
"""

# Command name: its module under `commands`, which has a function or a Group of that name.
COMMANDS = {
    "demo": "demo",
    "up": "up",
    "controller": "controller",
    "apply": "apply",
    "plan": "plan",
    "start": "rollouts",
    "status": "status",
    "pause": "rollouts",
    "resume": "rollouts",
    "advance": "rollouts",
    "accept": "rollouts",
    "promote": "rollouts",
    "rollback": "rollouts",
    "pin": "rollouts",
    "release": "rollouts",
    "include": "rollouts",
    "migrate": "migrate",
    "history": "history",
    "report": "report",
    "gate": "gate",
    "capture": "capture",
    "eval": "evaluate",
    "compare": "compare",
    "review": "compare",
    "records": "records",
    "publish": "records",
    "verify": "records",
    "approve": "approvals",
    "waive": "approvals",
    "owed": "approvals",
    "feedback": "feedback",
    "trace": "tracing",
    "failures": "tracing",
    "doctor": "doctor",
    "token": "tokens",
}


def build(names: Iterable[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)
    app.callback(help=ABOUT)(lambda: None)
    for name in names:
        command = getattr(import_module(f"litecanary_cli.commands.{COMMANDS[name]}"), name)
        if isinstance(command, Group):
            group = typer.Typer(help=command.help, no_args_is_help=True, rich_markup_mode=None)
            for part, function in command.commands.items():
                group.command(part)(_crashes_as_input_errors()(function))
            app.add_typer(group, name=name)
        else:
            app.command(name)(_crashes_as_input_errors()(command))
    return app


@contextmanager
def _crashes_as_input_errors() -> Iterator[None]:
    """Exit 1 means BLOCK or rolled back, but a crash or a closed pipe would give it too."""
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        sys.stdout = open(os.devnull, "w")  # noqa: PTH123, SIM115 - or Python reports it again at the exit
        raise typer.Exit(OUTPUT_CLOSED) from None
    except (typer.Exit, typer.Abort, typer.BadParameter, InputError, OSError, UnicodeError):
        raise
    except Exception:
        traceback.print_exc()
        raise InputError("the command failed with an internal error, and gives no verdict") from None


def main() -> None:
    cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8", errors="backslashreplace")
    # Only the command that is called gets imported: `rollback` must not wait for NumPy.
    called = [name for name in sys.argv[1:2] if name in COMMANDS]
    # Imports make little garbage, and searching them for it, now and at the exit, slows every command.
    gc.disable()
    app = build(called or COMMANDS)
    gc.freeze()
    gc.enable()
    try:
        app()
    except (InputError, OSError, UnicodeError) as error:
        if isinstance(error, OSError) and error.filename:
            warn(f"litecanary: {error.filename}: {error.strerror}")
        else:
            warn(f"litecanary: {error}")
        sys.exit(BAD_INPUT)
