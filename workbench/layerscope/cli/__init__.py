"""The `layerscope` command. Each module in `commands` is one subcommand, with `HELP`, `add_arguments` and `run`."""

import argparse
import importlib
import io
import os
import pkgutil
import sys
from collections.abc import Sequence

from layerscope_engine import __version__
from layerscope_engine.errors import LayerscopeError

from . import commands

BAD_INPUT = 2
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def build_parser(only: str | None = None) -> argparse.ArgumentParser:
    """With `only`, just that subcommand is imported, so that no command pays for another's imports."""
    parser = argparse.ArgumentParser(
        prog="layerscope", description="Which Arm NN backend takes each layer, why not, and where the time goes."
    )
    parser.add_argument("--version", action="version", version=f"layerscope {__version__}")
    subparsers = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [only] if only and only in names else names:
        command = importlib.import_module(f"{commands.__name__}.{name}")
        subparser = subparsers.add_parser(name, help=command.HELP, description=command.HELP)
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A legacy console cannot show every layer name.
    arguments = build_parser(words[0] if words else None).parse_args(words)
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except LayerscopeError as error:
        print(f"layerscope: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again as it exits.
        return _PIPE_CLOSED
    return status
