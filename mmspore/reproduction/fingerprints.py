"""Digests of what a run depends on, so that a change to any of it trains the run again."""

import ast
import json
import re
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

from mmengine import Config, registry

from mmspore.datasets.training_data import TrainingData
from mmspore.engine.checkpoint.files import plain
from mmspore.engine.config.data_setup import image_digests
from mmspore.engine.config.tree import nested_dicts
from mmspore.io.files import file_digest
from mmspore.io.results.store import digest
from mmspore.zoo import find_weights

_INSTALLED = {Path(sysconfig.get_path(name)).resolve() for name in ("purelib", "platlib")}
# These say where things lie, or describe the run in words.
_INCIDENTAL = ("work_dir", "custom_imports", "paper_pretraining", "smoke")
_PLACES = ("path", "samples", "group_by", "name")
# type="X", as `ast.dump` writes it.
_BUILT_BY_NAME = re.compile(r"keyword\(arg='type', value=Constant\(value='([\w.]+)'")


def config_digest(cfg: Config) -> str:
    content = {key: value for key, value in plain(cfg.to_dict()).items() if key not in _INCIDENTAL}
    content["data"] = {key: value for key, value in content["data"].items() if key not in _PLACES}
    if weights := content.get("load_from"):
        content["load_from"] = file_digest(find_weights(weights, ".pth"))
    return digest(json.dumps(_with_text_keys(content), sort_keys=True))


def _with_text_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _with_text_keys(item) for key, item in value.items()}
    return list(map(_with_text_keys, value)) if isinstance(value, list | tuple) else value


def data_digest(source: TrainingData) -> str:
    """By content, so that data which was copied or moved is still the same data."""
    parts: list[object] = [source.classes]
    for split, fields in sorted(source.splits.items()):
        for field, image in zip(fields, image_digests(fields), strict=True):
            arrays = (array.tobytes() for array in field.objects.arrays().values())
            parts.append(digest(split, image, field.partial, *arrays))
    return digest(*parts)


class Sources:
    """The code behind a config: the modules of its components, and those that they import.

    Imports are followed through mmspore and the user's code, but not into installed libraries.
    Comments and layout do not count.
    """

    def __init__(self, imports: Sequence[str]) -> None:
        self._followed = {"mmspore", *(name.partition(".")[0] for name in imports)}
        self._read: dict[str, tuple[str, set[str]]] = {}
        for package in ("models", "datasets", "evaluation", "engine"):
            import_module(f"mmspore.{package}")

    def of_config(self, cfg: Config) -> str:
        own = (cfg.get("custom_imports") or {}).get("imports") or []
        own = [own] if isinstance(own, str) else own
        self._followed |= {name.partition(".")[0] for name in own}
        kinds = {part.get("type") for part in nested_dicts(plain(cfg.to_dict()))} - {None}
        modules = {module for kind in kinds for module in _registered_in(str(kind))}
        return self.of_modules(*own, *modules)

    def of_modules(self, *modules: str) -> str:
        digests, waiting = {}, set(modules)
        while waiting:
            name = waiting.pop()
            if name not in self._read:
                self._read[name] = self._read_module(name)
            digests[name], used = self._read[name]
            waiting |= used - digests.keys()
        return digest(*sorted(filter(None, digests.values())))

    def _read_module(self, name: str) -> tuple[str, set[str]]:
        """Its digest, empty for a library's module, and the modules that it uses."""
        top, path = name.partition(".")[0], _source_file(name)
        if path is None or (top not in self._followed and _INSTALLED & {*path.parents}):
            return "", set()
        package = name if path.name == "__init__.py" else name.rpartition(".")[0]
        code, imported, kinds = _parse(path.read_bytes(), package)
        used = {member if _source_file(member) else origin for origin, member in imported}
        return code, used.union(*map(_registered_in, kinds))


@lru_cache(maxsize=1000)
def _parse(source: bytes, package: str) -> tuple[str, set[tuple[str, str]], set[str]]:
    """A module's digest, its imports as (module, module.member), and the types that it builds."""
    tree = ast.parse(source)
    imported: set[tuple[str, str]] = set()
    # Our own modules import inside a function what a run does not need, to start quickly.
    for node in tree.body if package.partition(".")[0] == "mmspore" else ast.walk(tree):
        if isinstance(node, ast.Import):
            imported |= {(alias.name, alias.name) for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            imported |= {(origin, f"{origin}.{alias.name}") for alias in node.names}
    text = ast.dump(tree)
    return digest(text), imported, set(_BUILT_BY_NAME.findall(text))


def _source_file(module: str) -> Path | None:
    if module.partition(".")[0] in sys.stdlib_module_names:
        return None
    try:
        spec = find_spec(module)
    except (ImportError, AttributeError, ValueError):  # a class or a function, not a module
        return None
    return (
        Path(spec.origin).resolve()
        if spec and spec.origin and spec.origin.endswith(".py")
        else None
    )


def _registered_in(kind: str) -> Iterator[str]:
    """The modules of whatever is registered under this name, and of its base classes."""
    scope, _, name = kind.rpartition(".")
    for root in vars(registry).values():
        if isinstance(root, registry.Registry):
            for each in (root, *root.children.values()):
                if (each.scope == "mmspore") == (scope == "mmspore") and name in each.module_dict:
                    component = each.module_dict[name]
                    yield from (
                        base.__module__ for base in getattr(component, "__mro__", [component])
                    )
