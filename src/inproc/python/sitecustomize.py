# SPDX-License-Identifier: MIT
"""Waits for a framework to be imported, and then attaches flyrec to it.

flyrec puts this folder first on PYTHONPATH, so every Python below the traced program runs this file
at its start. It must therefore be quick, import nothing, and parse in any version of Python.
"""
import sys

FOLDER = __file__.rpartition("/")[0]
# The modules that _flyrec.attach() is told of.
AWAITED = {"torch", "torch._inductor.compile_fx", "triton"}


def attach(name):
    # type: (str) -> None
    from importlib import util

    AWAITED.discard(name)
    if "_flyrec" not in sys.modules:
        spec = util.spec_from_file_location("_flyrec", FOLDER + "/_flyrec/__init__.py")
        if not spec or not spec.loader:
            return
        sys.modules["_flyrec"] = util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["_flyrec"])
    sys.modules["_flyrec"].attach(name)


def attach_after_loading(name, loader):
    # type: (str, object) -> None
    """The loader stays the same object, since a package may ask it for its files."""
    execute = getattr(loader, "exec_module")

    def execute_and_attach(module):
        # type: (object) -> None
        execute(module)
        if getattr(module, "__name__") == name and name in AWAITED:
            attach(name)

    setattr(loader, "exec_module", execute_and_attach)


class Watcher(object):
    """A finder that leaves the finding to the others."""

    def __init__(self):
        # type: () -> None
        self.searching = set()  # type: set[str]

    def find_spec(self, name, path=None, target=None):
        # type: (str, object, object) -> object
        if name not in AWAITED or name in self.searching:
            return None
        from importlib import util

        self.searching.add(name)
        try:
            spec = util.find_spec(name)
            if spec:
                attach_after_loading(name, spec.loader)
            return spec
        except (AttributeError, ValueError):
            return None
        finally:
            self.searching.discard(name)


def run_next_sitecustomize():
    # type: () -> None
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        # The import that is running this file expects to find a module of its name.
        sys.modules.setdefault(__name__, this)


# A flyrec that runs under another adds its folder again.
sys.path[:] = [item for item in sys.path if not item.endswith("lib/flyrec/python")]
if FOLDER.endswith("lib/flyrec/python"):
    if sys.version_info >= (3, 9):
        sys.meta_path.insert(0, Watcher())  # type: ignore[arg-type]
        for imported in sorted(AWAITED.intersection(sys.modules)):
            attach(imported)
    run_next_sitecustomize()
