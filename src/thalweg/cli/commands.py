"""The subcommands, their options and their help."""

import sys
from pathlib import Path
from typing import Any

import click

import thalweg
from thalweg.cli.arguments import (
    FILE,
    FIXED,
    FORCE,
    JSON,
    NEW_FILE,
    SOURCE,
    STUDY,
    WORKSHEET,
    Group,
    WithProgram,
    with_sheet,
)
from thalweg.cli.terminal import echo, inform


@click.group(cls=Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(thalweg.__version__, "--version", message="thalweg %(version)s")
@click.option("--traceback", is_flag=True, help="Show where in the code an error arose.")
def main(traceback: bool) -> None:
    """Find the best settings of a program or an experiment, in few noisy trials.

    \b
      thalweg run --param x=0:1 --budget 80 --study sim.db -- ./sim --x {x}
      thalweg init results.xlsx
      thalweg suggest results.xlsx -n 5
      thalweg report sim.db

    \b
    Exit codes:
      0    done; a run that spent its budget or its time has an answer too
      1    no trial succeeded
      2    a mistake in the arguments or in an input file
      3    a file cannot be used: a study in use or damaged, a full disk
      130  Ctrl-C, and 143 for SIGTERM: run it again to resume
    """


@main.command(cls=WithProgram)
@click.argument("file", type=FILE, required=False)
@click.option("--param", "-p", multiple=True, metavar="NAME=SPEC", help="A parameter; see above.")
@click.option("--engine", type=FILE, help="A file of fishtest or OpenBench parameter lines.")
@click.option(
    "--constraint", "constraints", multiple=True, metavar="TEXT", help="Such as 'a + 2*b <= 1'."
)
@click.option("--maximize/--minimize", default=None, help="The goal.  [default: minimize]")
@click.option(
    "--goal", "goals", multiple=True, metavar="TEXT", help="One of several: loss=min, 'time<=5'."
)
@click.option("--observed", type=FILE, help="A table of observations, to fit the output to.")
@click.option("--label", "labels", multiple=True, metavar="COLUMN", help="Matches their rows.")
@click.option("--compare", multiple=True, metavar="COLUMN", help="Of them.  [default: all]")
@click.option("--sigma", metavar="TEXT", help="Their errors: a number, a column, or such as 5%.")
@click.option("--loss", metavar="NAME", help="huber or cauchy, for outliers.  [default: linear]")
@click.option("--interpolate", metavar="COLUMN", help="Go between the output's rows along this.")
@WORKSHEET
@click.option("--budget", type=int, help="The most trials, over the whole study.")
@click.option("--max-cost", type=float, help="In steps, a fidelity's costs, or else seconds.")
@click.option("--steps", type=int, help="It prints a value for each, and may be stopped early.")
@click.option("--objective", metavar="NAME", help="Under --steps, as printed: such as val_loss.")
@click.option("--study", type=NEW_FILE, help="Where results are saved, and resumed from.")
@click.option("--workers", "-j", type=int, help="Trials at once; -1 for one per core.")
@click.option("--timeout", metavar="TIME", help="For one trial, such as 90, 10m or 2h.")
@click.option("--grace", metavar="TIME", help="From SIGTERM to SIGKILL.  [default: 5]")
@click.option("--max-time", metavar="TIME", help="Start no trial after this long.")
@click.option("--target", type=float, help="Stop once the objective is surely this good.")
@click.option("--noise", type=float, help="Of one result; 0 if exact.  [default: learned]")
@click.option("--method", metavar="NAME", help="Such as gp-newton, bo or spsa.  [default: auto]")
@click.option("--seed", type=int, help="Makes a run with one worker repeatable.")
@click.option("--env", multiple=True, metavar="NAME=TEXT", help="A variable, such as RATE={rate}.")
@click.option(
    "--template",
    "templates",
    multiple=True,
    metavar="NAME=FILE",
    help="Fill in FILE, and save it as NAME in the trial's folder.",
)
@click.option("--folders", is_flag=True, default=None, help="Run each trial in its own folder.")
@click.option("--output", metavar="NAME", help="Read the result from this file in that folder.")
@click.option("--pattern", metavar="REGEX", help="Its group is the result, as in 'loss=(\\S+)'.")
@click.option("--take", type=click.Choice(["first", "last"]), help="Of several results printed.")
@click.option(
    "--same-objective", is_flag=True, help="Resume, although the command has been edited."
)
@click.option("--quiet", "-q", is_flag=True, help="Show no progress.")
@JSON
def run(file: Path | None, quiet: bool, as_json: bool, same_objective: bool, **flags: Any) -> None:
    """Tune a program, from options or from a TOML FILE.

    \b
      thalweg run -p x=0:1 -p n=1:9:int --study sim.db -- ./sim --x {x} --n {n}
      thalweg run tune.toml --workers 8
      thalweg run -p k=0.1:10:log --observed data.csv -- ./model {k}
      thalweg run --engine spsa.txt --budget 5000 -- fastchess ...
          -engine cmd=./dev option.{plus} -engine cmd=./dev option.{minus}

    \b
    Parameters:
      x=0:1          a real number       n=1:9:int           a whole number
      r=1e-5:1:log   on a log scale      t=20:90:step=0.5    on a grid
      kind=a,b,c     one of these        x=0:1:start=0.2     where to begin
      mesh=16,32,64:fidelity:cost=1,8,64     cheap approximations, the real thing last

    Arguments, --env and templates may hold {NAME}, {NAME:.3f}, {seed}, {trial}, {folder} and
    {here}. No shell is involved.

    The program prints one number and nothing else, or a line 'objective: 1.23' or 'objective: 1.23
    +- 0.05'. For any other output, give --pattern. With --goal, it prints each by name, as in
    'loss: 0.3', or as JSON. With --observed, it prints a table with the same columns.
    With --steps, it prints a number after each, alone or as in 'epoch 3 val_loss=0.2'.
    Options override the FILE. Run the same command again to resume.
    """
    from thalweg.cli.config import read_config
    from thalweg.cli.programs.run import tune

    sys.exit(tune(read_config(file, flags), quiet, as_json, same_objective))


@main.command(no_args_is_help=True)
@click.argument("sheet", type=FILE)
@click.option("--out", "-o", type=NEW_FILE, help="The file.  [default: the sheet's name, .toml]")
@click.option("--goal", "goals", multiple=True, metavar="TEXT", help="Such as yield=max.")
@click.option("--decimal", type=click.Choice([".", ","]), help="Where the numbers leave it open.")
@WORKSHEET
def init(sheet: Path, out: Path | None, goals: tuple[str, ...], **flags: Any) -> None:
    """Draft the TOML file for a SHEET of experiments, in CSV or xlsx.

    In a terminal, it asks what the sheet cannot tell. Otherwise it leaves "?" there, for you to
    fill in. It never replaces a file.
    """
    from thalweg.cli.sheets.draft import write_draft

    write_draft(sheet, out or sheet.with_suffix(".toml"), goals, **flags)


@main.command(no_args_is_help=True)
@click.argument("space", type=FILE)
@click.argument("sheet", type=NEW_FILE, required=False)
@click.option("--count", "-n", type=click.IntRange(1, 1000), default=1, help="How many to propose.")
@click.option("--append", is_flag=True, help="Also add them to SHEET, which is made if need be.")
@click.option("--seed", type=int, help="Another seed gives other suggestions.  [default: 0]")
@FIXED
@click.option("--shared", multiple=True, metavar="NAME", help="The same in the whole batch.")
@click.option("--exclude", multiple=True, metavar="NAME=OPTION", help="Out of stock today.")
@click.option("--plate", metavar="NAME", help="For the column of plates.  [default: the next]")
@WORKSHEET
def suggest(
    space: Path, sheet: Path | None, count: int, append: bool, plate: str | None, **flags: Any
) -> None:
    """Propose the next experiments, as CSV on standard output.

    SHEET is a CSV or xlsx file, with a column for each parameter and one for the result. A result
    that is empty or PENDING is under way, and 'failed' marks a failure, and <1 is a limit. With no
    rows or no SHEET, you get a starting design. SPACE is a TOML file, as thalweg init drafts it,
    and may be left out if it has the sheet's name:

    \b
      objective = "yield"
      goal = "maximize"
      constraints = ["temperature + 5*stirs <= 110"]
      [parameters]
      temperature = { low = 20, high = 90, step = 0.5 }
      catalyst = { low = 0.01, high = 10, log = true }
      stirs = { low = 1, high = 9, type = "int" }
      mesh = { levels = [40, 60, 100, 200] }
      solvent = { choices = ["water", "ethanol"] }

    \b
    For several results, in place of objective and goal:
      [goals]
      yield = "maximize"
      impurity = "at most 3"
      pH = "match 7.4"
      cost = { goal = "minimize", formula = "40*catalyst + 0.2*temperature" }
    """
    from thalweg.cli.config import read_sheet_config
    from thalweg.cli.sheets.suggest import suggest_and_append, suggest_next

    space, sheet = with_sheet(space, sheet)
    if not append:
        suggest_next(read_sheet_config(space, flags, sheet), sheet, count, plate)
    elif sheet is None:
        raise click.UsageError("--append needs a SHEET")
    else:
        suggest_and_append(read_sheet_config(space, flags, sheet), sheet, count, plate)


@main.command(no_args_is_help=True)
@click.argument("source", type=SOURCE)
@click.argument("sheet", type=FILE, required=False)
@click.option("--best", multiple=True, metavar="GOAL", help="Optimise only this goal.")
@click.option("--limit", "limits", multiple=True, metavar="TEXT", help="Such as 'cost <= 40'.")
@click.option("--tried", is_flag=True, help="Choose only among settings that have been tried.")
@FIXED
@JSON
@WORKSHEET
@STUDY
def show(
    source: Path,
    sheet: Path | None,
    best: tuple[str, ...],
    limits: tuple[str, ...],
    tried: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Print the answer so far, with its error bars.

    SOURCE is a study, which may be running or Optuna's, or the TOML file of a run. For a
    spreadsheet, give the TOML file and the SHEET. With several goals, the models answer other
    questions too:

    \b
      thalweg show space.toml results.csv --best yield --limit 'cost <= 40'
    """
    from thalweg.cli.curves import print_curves
    from thalweg.cli.effects import print_effects
    from thalweg.cli.output import print_best, print_result
    from thalweg.cli.sheets.show import print_analysis
    from thalweg.cli.sources import open_source
    from thalweg.cli.wishes import read_wish

    opened = open_source(*with_sheet(source, sheet), **flags)
    result: Any = opened.answer()
    if best or limits or tried:
        wish = read_wish(result, best, limits)
        print_best(result.best(wish, tried=tried), result, wish, as_json, opened.rows)
    elif opened.analysis is not None and not as_json:
        print_analysis(opened.analysis)
    else:
        print_result(result, opened.objective, as_json)
        if not as_json:
            print_effects(result, opened.objective)
            print_curves(result)


@main.command(no_args_is_help=True)
@click.argument("source", type=SOURCE)
@click.argument("out", type=NEW_FILE, required=False)
@click.option(
    "--table",
    type=click.Choice(["trials", "reports", "front", "fit", "parameters"]),
    default="trials",
    show_default=True,
    help="Goals have a front, and a calibration has the last two.",
)
@click.option("--sheet", type=FILE, help="The spreadsheet, where SOURCE is its TOML file.")
@FIXED
@FORCE
@WORKSHEET
@STUDY
def export(
    source: Path,
    out: Path | None,
    table: str,
    sheet: Path | None,
    force: bool,
    **flags: Any,
) -> None:
    """Write a study's trials, or another table, to OUT: a .csv, .tsv, .xlsx or .json file.

    SOURCE is as for show. Without OUT, CSV goes to standard output.
    """
    from thalweg.cli.export import export_table
    from thalweg.cli.output import aim_in
    from thalweg.cli.results import table_of
    from thalweg.cli.sources import open_source

    opened = open_source(*with_sheet(source, sheet), **flags)
    opened.check_apart(out)
    result = opened.result()
    rows = table_of(result, table, opened.rows)
    export_table(result, table, rows, out, force)
    noun = "trials" if table == "trials" else "rows"
    inform(f"{aim_in(result, opened.objective)}. Wrote {len(rows) - 1} {noun}.")
    if table == "parameters":
        inform(result.message)


@main.command(no_args_is_help=True)
@click.argument("source", type=SOURCE)
@click.argument("sheet", type=FILE, required=False)
@click.option("--out", "-o", type=NEW_FILE, help="The page.  [default: the input's name, .html]")
@click.option("--title", help="The page's heading.")
@FIXED
@FORCE
@WORKSHEET
@STUDY
def report(
    source: Path,
    sheet: Path | None,
    out: Path | None,
    title: str | None,
    force: bool,
    **flags: Any,
) -> None:
    """Write one self-contained HTML page with the answer and its plots.

    SOURCE and SHEET are as for show.
    """
    from thalweg.cli.report import write_page
    from thalweg.cli.sources import open_source

    named = sheet or source
    out = out or named.with_suffix(".html")
    write_page(
        open_source(*with_sheet(source, sheet), **flags),
        out,
        title or flags["study"] or named.stem,
        force,
    )
    echo(str(out))


@main.command()
def demo() -> None:
    """Calibrate a small stochastic simulator, to see thalweg at work."""
    from thalweg.demo import main as run_demo

    run_demo()
