"""The commands that serve the web app."""

from vedute.cli.options import Command

COMMANDS: list[Command] = []
EXPERIMENTS: list[Command] = []  # under `vedute evaluate`
