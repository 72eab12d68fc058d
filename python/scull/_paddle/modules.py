"""Makes `import paddle`, and of anything under it, give the stand-in."""

from __future__ import annotations

import importlib
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Sequence

from .. import _core, _unsupported
from .names import ALIASES, MODULES, at_top_level

_HOOK = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "_hook")


def _module_of_scull(name: str) -> ModuleType | None:
    """The one that `name` stands for, such as scull.fluid.layers for paddle.fluid.layers."""
    _, *parts = name.split(".")
    if parts[:1] == ["base"]:  # Its name since Paddle 2.6.
        parts[0] = "fluid"
    if not parts or parts[0] not in ALIASES or any(part.startswith("_") for part in parts):
        return None
    found: Any = importlib.import_module(f"scull.{parts[0]}")
    for part in parts[1:]:
        found = vars(found).get(part)
        if not isinstance(found, ModuleType) or not found.__name__.startswith("scull."):
            return None
    assert isinstance(found, ModuleType)
    return found


def _exists(name: str) -> bool:
    return name in MODULES or _module_of_scull(name) is not None


def _fill(module: ModuleType) -> None:
    name, real = module.__name__, _module_of_scull(module.__name__)

    def find(attribute: str) -> Any:
        if _exists(f"{name}.{attribute}"):
            return importlib.import_module(f"{name}.{attribute}")
        if name == "paddle":
            return at_top_level(name, attribute)
        if real is None or attribute not in vars(real):
            raise _unsupported.no_such_name(name, attribute)
        return vars(real)[attribute]

    public = {} if real is None else {key: vars(real)[key] for key in getattr(real, "__all__", ())}
    vars(module).update({key: value for key, value in public.items() if not isinstance(value, ModuleType)})
    vars(module).update(MODULES.get(name, {}), __getattr__=find, __doc__=f"scull, standing in for {name}.")


class _Finder:
    """Takes every name under `paddle`, so that none falls through to a real Paddle, and a missing one says why."""

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] != "paddle":
            return None
        # Each is a package, since only then does `from paddle.x import y` come here for a y that is missing.
        return ModuleSpec(name, self, origin="scull's stand-in", is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        if not _exists(spec.name):
            # Without a `name`, or Python would put its own words in the place of these.
            raise ModuleNotFoundError(_unsupported.lacks(spec.name))

    def exec_module(self, module: ModuleType) -> None:
        _fill(module)


_FINDER = _Finder()


def _install_finder() -> None:
    _unsupported.is_standing_in = True
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def turn_into_stand_in(name: str) -> None:
    """For _hook/paddle.py. The module is changed in place, since other threads may be waiting for its import."""
    _install_finder()
    module = sys.modules[name]
    vars(module.__spec__).update(vars(_FINDER.find_spec(name)))
    vars(module).update(__loader__=_FINDER, __package__=name, __path__=[])
    _fill(module)


def install_as_paddle() -> None:
    """From now on `import paddle` gives scull's stand-in, here and in the Python processes that this one starts.

    Call it before anything imports Paddle. It changes no file.
    """
    imported = sys.modules.get("paddle")
    if imported is not None and getattr(imported, "__loader__", None) is not _FINDER:
        raise _core.Error(
            "Paddle has been imported already, so scull cannot stand in for it; call scull.install_as_paddle() before "
            "the first import of paddle or of a package that uses it (in a notebook, restart the kernel)"
        )
    _install_finder()
    inherited = os.environ.get("PYTHONPATH", "")
    if inherited.split(os.pathsep)[0] != _HOOK:
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [_HOOK, inherited]))
    if _HOOK not in sys.path:
        sys.path.insert(1, _HOOK)  # multiprocessing gives its workers this list, in the place of PYTHONPATH's.
