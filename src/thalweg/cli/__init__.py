"""The `thalweg` command. Nothing heavy is imported until a subcommand needs it."""

from thalweg.cli.commands import main

__all__ = ["main"]
