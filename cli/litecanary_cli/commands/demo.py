"""`litecanary demo`."""

from typer import Exit

from litecanary_cli.local import stack
from litecanary_cli.local.litellm import require_gateway_extra
from litecanary_cli.output.terminal import console, warn

INTERRUPTED = 130


def demo() -> None:
    """Watch a bad release rolled back and a good one promoted. Needs no keys, Redis or Docker."""
    require_gateway_extra()
    from litecanary_cli.demo.display import Display
    from litecanary_cli.demo.story import run_demo

    try:
        with stack.interruptible():
            ended_well = run_demo(Display(console()))
    except KeyboardInterrupt:
        warn("stopped, and cleaned up")
        raise Exit(INTERRUPTED) from None
    raise Exit(0 if ended_well else 1)
