"""Options from a TOML file, for every command alike."""

import os
from pathlib import Path
from typing import Any

import typer

from ldjax.runtime.errors import InputError


def apply_config(context: typer.Context, path: Path | None) -> Path | None:
    """Make the file's values the command's defaults, so that the command line still wins.

    Keys are long option names. Those at the top apply to each command that has the option, and
    those in a table such as `[fit]` to that command alone.
    """
    if path is None:
        return None
    commands = context.find_root().command.commands  # type: ignore[attr-defined]
    options = {name: _options(command) for name, command in commands.items()}
    shared, tables = {}, {}
    for key, value in _read(path).items():
        if not isinstance(value, dict):
            shared[key] = value
        elif key in options:
            tables[key] = _known(value, options[key], f"{path}: [{key}] has no option")
        else:
            raise InputError(f"{path}: [{key}] is not a command; there are {', '.join(options)}")
    everywhere = {key: name for each in options.values() for key, name in each.items()}
    values = _known(shared, everywhere, f"{path}: no command has the option")
    values |= tables.get(context.info_name or "", {})
    own = options[context.info_name or ""]
    context.default_map = {own[key]: _as_typed(value) for key, value in values.items() if key in own}
    return path


def _read(path: Path) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}") from error


def _options(command: Any) -> dict[str, str]:
    """Map each long option, without its dashes, to the parameter that it sets."""
    spellings = {flag: parameter.name for parameter in command.params for flag in parameter.opts}
    return {flag[2:]: name for flag, name in spellings.items() if flag.startswith("--") and name != "config"}


def _known(values: dict[str, Any], options: dict[str, str], complaint: str) -> dict[str, Any]:
    """Spell the keys of `values` with dashes, and refuse any that is not among `options`."""
    if unknown := [key for key in values if key.replace("_", "-") not in options]:
        raise InputError(f"{complaint} {', '.join(unknown)}; there are {', '.join(sorted(options))}")
    return {key.replace("_", "-"): value for key, value in values.items()}


def _as_typed(value: Any) -> str:
    """A value as it would be typed, so that it meets the same checks: 2.5 chains is not cut to 2."""
    return ",".join(map(str, value)) if isinstance(value, list) else os.path.expanduser(str(value))  # noqa: PTH111
