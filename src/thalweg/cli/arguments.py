"""What the subcommands share: kinds of argument, options, and the handling of errors."""

from pathlib import Path
from typing import Any

import click

from thalweg.cli.exits import Exit
from thalweg.cli.terminal import inform

SHEETS = (".csv", ".tsv", ".xlsx", ".xlsm")
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)
WORKSHEET = click.option("--worksheet", metavar="NAME", help="Which sheet of a workbook to read.")
FORCE = click.option(
    "--force", "-f", is_flag=True, help="Replace a file that was not written from the same data."
)
FIXED = click.option(
    "--fixed", multiple=True, metavar="NAME=VALUE", help="Today's value of what you do not set."
)
JSON = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
STUDY = click.option("--study", metavar="NAME", help="Which study of an Optuna file to read.")


class FileOrUrl(click.Path):
    """Optuna's users know a file as sqlite:///name.db."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(str(value).removeprefix("sqlite:///"), param, ctx)


SOURCE = FileOrUrl(exists=True, dir_okay=False, path_type=Path)


def with_sheet(first: Path, sheet: Path | None) -> tuple[Path, Path | None]:
    """A sheet alone stands for the TOML file of its name, and itself."""
    if first.suffix.lower() not in SHEETS:
        return first, sheet
    if sheet is not None or not first.with_suffix(".toml").exists():
        raise ValueError(
            f"a spreadsheet comes after its TOML file, as in: space.toml {first}. To draft one:"
            f" thalweg init {first}"
        )
    return first.with_suffix(".toml"), first


class Group(click.Group):
    """Turns what a user can cause into one message and an exit code."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(Exit.INTERRUPTED)
        except BrokenPipeError:
            raise  # Click ends quietly
        except (ValueError, TypeError, OSError, ModuleNotFoundError) as error:
            if ctx.params["traceback"]:
                raise
            from thalweg.base.errors import StudyError

            message = str(error)
            if isinstance(error, OSError) and error.filename:
                message = f"{error.filename}: {error.strerror}"
            inform(f"Error: {message}", *getattr(error, "__notes__", []))
            unusable = (
                isinstance(error, OSError | StudyError) and type(error) is not FileExistsError
            )
            ctx.exit(Exit.FILE if unusable else Exit.MISTAKE)


class WithProgram(click.Command):
    """Whatever follows `--` is the program, and is kept apart from the file before it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        given, self.no_args_is_help = set(args), not args
        try:
            rest = super().parse_args(ctx, args[:cut])
        except click.UsageError as error:
            if "--" not in given and {"-p", "--param", "--engine"} & given:
                advice = "The program and its arguments go after --"
                raise click.UsageError(f"{error.format_message()}\n{advice}", ctx) from None
            raise
        ctx.params["command"] = args[cut + 1 :]
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- PROGRAM ARGUMENT...]"]
