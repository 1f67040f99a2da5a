"""Networks and their parts. Every module below this folder is imported, and so registered."""

from importlib import import_module
from pkgutil import walk_packages

import mmspore.upstream  # noqa: F401

for _module in walk_packages(__path__, f"{__name__}."):
    import_module(_module.name)
