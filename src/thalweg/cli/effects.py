"""Prints each option's effect."""

from thalweg import CalibrationResult, GoalsResult, Optimizer, Result
from thalweg.cli.output import print_table
from thalweg.cli.terminal import echo
from thalweg.cli.text import spelled
from thalweg.running.effects import by_parameter, extremes, option_effects

MOST_OPTIONS = 16  # of one parameter


def print_effects(
    source: Optimizer | Result, objective: str, noun: str = "trials", goal: str | None = None
) -> None:
    """Nothing, where there are no options or too few results."""
    if isinstance(source, CalibrationResult):  # its posterior says more
        return
    if not (groups := by_parameter(option_effects(source, goal))):
        return
    goals = source.goals if isinstance(source, GoalsResult) else None
    objective = goal or (goals.names[goals.lead] if goals else objective)
    table = [["", "", "effect", noun]]
    for name, effects in groups.items():
        for i, own in enumerate(shown := extremes(effects, MOST_OPTIONS)):
            option = spelled(own.option) or str(own.option)
            table.append([name * (i == 0), option, own.text, str(own.tried)])
        if len(shown) < len(effects):
            table.append(["", f"({len(effects) - len(shown)} more between these)", "", ""])
    echo(f"\nEffect on {objective} against the average option, ± one standard error:")
    print_table(table)
