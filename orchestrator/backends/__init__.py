"""Backends: what is particular to one vendor. docs/backends.md shows how to add one."""

import pkgutil
from functools import cache
from importlib import import_module

from orchestrator.backends.base import Backend
from orchestrator.toolchains import ENTRY_POINTS


@cache
def get(name: str) -> Backend:
    if name in built_in():
        module = import_module(f"{__name__}.{name}")
    else:
        from importlib.metadata import entry_points

        module = import_module(entry_points(group=ENTRY_POINTS)[name].module)
    backend: Backend = module.BACKEND
    return backend


def built_in() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__) if module.ispkg]
