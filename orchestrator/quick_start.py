"""Start-up savings for this program's own processes. A program that imports the package is left as it is."""

import gc
import os
import sys
from importlib import import_module
from types import ModuleType

# For workers and converters.
QUICK_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",  # its idle threads spin
    # Tensors fault in by the megabyte, and freed ones are used again.
    "GLIBC_TUNABLES": ":".join(
        f"glibc.malloc.{setting}"
        for setting in ("hugetlb=1", f"mmap_threshold={32 << 20}", f"trim_threshold={128 << 20}")
    ),
}


def trim_interpreter() -> None:
    # Importing makes many objects and no garbage, and a cache hit is little more than importing.
    gc.set_threshold(200_000)
    # The search for plugins reads the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")


def import_onnx_ir() -> None:
    """It imports SymPy, which takes as long as all else together, for arithmetic on sizes that we never do."""
    if "sympy" in sys.modules:
        return

    def real(name: str) -> object:
        return getattr(import_module("sympy"), name)

    def deferred(name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        return lambda *arguments: real(name)(*arguments)  # type: ignore[operator]

    stand_in = sys.modules["sympy"] = ModuleType("sympy")
    vars(stand_in)["__getattr__"] = deferred
    try:
        import_module("onnx_ir")
    finally:
        del sys.modules["sympy"]
        vars(stand_in)["__getattr__"] = real
