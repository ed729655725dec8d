"""The commands that rerun the dissertation's experiments."""

from vedute.cli.options import Command

COMMANDS: list[Command] = []
EXPERIMENTS: list[Command] = []  # under `vedute evaluate`
