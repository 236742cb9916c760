"""The `solitaire-rl` command. Each subcommand is a module with `Options` and `run(options)`."""

from solitaire_agents.cli.commands import main, parse

__all__ = ["main", "parse"]
