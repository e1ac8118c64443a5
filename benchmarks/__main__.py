"""The one entry point: ``python -m benchmarks NAME [options]``."""

import argparse
import inspect
import os
import pkgutil
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal, get_args, get_origin

from benchmarks.catalogue import BENCHMARKS, DEFAULT_THREADS
from benchmarks.tables import Rows, show


def load(name: str) -> Callable[..., Rows]:
    return pkgutil.resolve_name(f"benchmarks.suites.{BENCHMARKS[name][0]}")


def parser_for(name: str) -> argparse.ArgumentParser:
    """The function's docstring is the help, and its parameters are the options."""
    benchmark = load(name)
    parser = argparse.ArgumentParser(
        f"python -m benchmarks {name}",
        description=f"{BENCHMARKS[name][1]}\n\n{inspect.getdoc(benchmark) or ''}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    for key, parameter in inspect.signature(benchmark).parameters.items():
        settings = _settings(parameter.annotation)
        if parameter.default is not parameter.empty:
            settings |= {"default": parameter.default, "help": "default: %(default)s"}
            parser.add_argument(f"--{key}", **settings)
        else:
            parser.add_argument(key, **settings)
    return parser


def _settings(kind: Any) -> dict[str, Any]:
    if kind is bool:
        return {"action": "store_true"}
    if get_origin(kind) is Literal:
        return {"choices": get_args(kind)}
    if get_origin(kind) is Sequence:
        return _settings(get_args(kind)[0]) | {"nargs": "+"}
    return {"type": (*get_args(kind), kind)[0]}  # the T of `T | None`


def main(words: Sequence[str]) -> None:
    if not words or words[0] in ("-h", "--help"):
        print("usage: python -m benchmarks NAME [options], or NAME --help\n")
        for name, (_, summary) in BENCHMARKS.items():
            print(f"{name:19}{summary}")
        return
    name, *options = words
    if name not in BENCHMARKS:
        sys.exit(f"there is no benchmark {name!r}; `python -m benchmarks` lists them")
    if name not in DEFAULT_THREADS:  # these are read when NumPy or PyTorch is first imported
        for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
            os.environ.setdefault(variable, "1")
    arguments = parser_for(name).parse_args(options)
    if not sys.warnoptions:  # peers warn of experimental features and unconverged fits
        warnings.simplefilter("ignore")
    if not show(load(name)(**vars(arguments))):
        sys.exit("nothing was measured: no problem matches these options")


if __name__ == "__main__":
    main(sys.argv[1:])
