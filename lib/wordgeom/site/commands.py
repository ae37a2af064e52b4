"""The manual's reference of the commands, made from their `--help`."""

import argparse
import re

from wordgeom.options import Options
from wordgeom.options.flags import add_options, command_line
from wordgeom.site.tables import escaped, markdown_table


def commands_reference() -> str:
    """Make a section for each command, and one for the options that several share."""
    common = argparse.ArgumentParser()
    add_options(common, Options)
    shared = _flags(common)
    (commands,) = (a for a in command_line()._actions if isinstance(a, argparse._SubParsersAction))
    sections = []
    for name, command in commands.choices.items():
        flags = _flags(command)
        said = f"{str(command.description).capitalize()}."
        if "--start-token" in flags:  # it runs a model
            lacking = ", ".join(f"`{flag}`" for flag in shared if flag not in flags)
            said += " It also takes the [options](#options)"
            said += f", except {lacking}." if lacking else "."
            flags = {flag: action for flag, action in flags.items() if flag not in shared}
        sections += [f"## `wordgeom {name}`", said, _table(flags)]
    return "\n\n".join([*sections, "## Options", _table(shared)])


def _flags(parser: argparse.ArgumentParser) -> dict[str, argparse.Action]:
    own = (action for action in parser._actions if action.dest != "help")
    return {(action.option_strings or [str(action.metavar)])[-1]: action for action in own}


def _table(flags: dict[str, argparse.Action]) -> str:
    rows = []
    for flag, action in flags.items():
        value = f" {action.metavar}" if action.option_strings and action.metavar else ""
        choices = ", ".join(f"`{choice}`" for choice in action.choices or ())
        # As code, since Markdown would make a dash of a flag's two hyphens.
        meaning = re.sub(r"--[a-z-]+", r"`\g<0>`", escaped(str(action.help)))
        meaning += " (required)" if action.required and action.option_strings else ""
        rows.append([f"`{flag}{value}`", f"{choices}: {meaning}" if choices else meaning])
    return markdown_table(["Argument", "Meaning"], rows)
