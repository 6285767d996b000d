"""The progress of a long run that can be resumed."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from rich.progress import Progress

from litecanary_cli.output.terminal import warn


@contextmanager
def showing_progress(bar: Progress) -> Iterator[None]:
    try:
        with bar if bar.console.is_terminal else nullcontext():
            yield
    except KeyboardInterrupt:
        warn("interrupted; the same command resumes")
        raise
