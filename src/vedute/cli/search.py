"""The commands that search by image."""

from vedute.cli.options import Command

COMMANDS: list[Command] = []
EXPERIMENTS: list[Command] = []  # under `vedute evaluate`
