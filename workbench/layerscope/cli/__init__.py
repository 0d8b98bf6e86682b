"""The `layerscope` command. Each module in `commands` is one subcommand, with `HELP`, `add_arguments` and `run`."""

import argparse
import errno
import importlib
import io
import os
import pkgutil
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from layerscope_engine import __version__
from layerscope_engine.base.errors import LayerscopeError, printable

from . import commands
from .options import with_local_board

BAD_INPUT = 2
_INTERRUPTED, _PIPE_CLOSED = 130, 141
_OUTPUT_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """It may quote a file's name."""
        super().error(printable(message))

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """A command with a default for `passed_on` gets the words after `--` there, for another program."""
        if self.get_default("passed_on") is not None and "--" in args:
            at = args.index("--")
            args, namespace = args[:at], argparse.Namespace(passed_on=args[at + 1 :])
        return super().parse_known_args(args, namespace)


def build_parser(only: str | None = None) -> argparse.ArgumentParser:
    """With `only`, just that subcommand is imported, so that no command pays for another's imports."""
    parser = _Parser(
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


def _run(words: list[str]) -> int:
    try:
        arguments = build_parser(words[0] if words else None).parse_args(words)
        status: int = arguments.run(with_local_board(arguments))
        return status
    finally:
        sys.stdout.flush()


def _discard_output() -> None:
    """Python flushes standard output again as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A legacy console cannot show every layer name.
    try:
        return _run(list(sys.argv[1:] if argv is None else argv))
    except LayerscopeError as error:
        print(f"layerscope: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return _PIPE_CLOSED
    except OSError as error:
        if error.filename is None and error.errno in _OUTPUT_ERRORS:
            _discard_output()
        what = error.filename or "The output cannot be written"
        print(printable(f"layerscope: {what}: {error.strerror or error}."), file=sys.stderr)
    return BAD_INPUT
