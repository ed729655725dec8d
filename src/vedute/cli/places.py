"""The commands that tell where photos were taken."""

from vedute.cli.options import Command

COMMANDS: list[Command] = []
EXPERIMENTS: list[Command] = []  # under `vedute evaluate`
