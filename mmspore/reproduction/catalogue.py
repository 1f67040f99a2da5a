"""The tables and budgets that a user can name."""

import ast
from collections.abc import Sequence
from pathlib import Path

from mmspore.errors import UserError
from mmspore.io.config_files import CONFIGS, find_config


def _shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted((CONFIGS / "tables").glob("*.py"))}


def list_tables() -> dict[str, str]:
    """Each table's title by its name. No config is run, so this is instant."""
    titles = {}
    for name, path in _shipped().items():
        titles[name] = ""
        for statement in ast.parse(path.read_bytes()).body:
            match statement:
                case ast.Assign([ast.Name("title")], ast.Constant(str(title))):
                    titles[name] = title
    return titles


def find_tables(wanted: Sequence[str | Path]) -> dict[Path, bool]:
    """Each table config, and whether it was named itself and not through `all` or its paper."""
    shipped = _shipped()
    found: dict[Path, bool] = {}
    for name in map(str, wanted):
        group = [p for key, p in shipped.items() if name in ("all", key.partition("_")[0])]
        if name.endswith(".py"):
            found[find_config(name).resolve()] = True
        elif name in shipped:
            found[shipped[name].resolve()] = True
        elif group:
            for path in group:
                found.setdefault(path.resolve(), False)
        else:
            raise UserError(f"{name}: no such table. --list names them; your own ends in .py")
    if not found:
        raise UserError("name a table, a paper or `all`; --list names the tables")
    by_name: dict[str, Path] = {}
    for path in found:
        if (other := by_name.setdefault(path.stem, path)) != path:
            raise UserError(f"{path} and {other} would be written to the same files; rename one")
    return found


def checked_budget(budget: str | int, name: str) -> str | int:
    if budget in ("smoke", "paper"):
        return budget
    if not str(budget).isdecimal() or int(budget) < 1:
        raise UserError(f"{name} {budget}: give smoke, paper, or a number of steps a row")
    return int(budget)
