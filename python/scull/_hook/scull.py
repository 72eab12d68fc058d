"""What `import scull` finds under `scull exec`. It turns itself into the real package.

That is the package around this folder, if it was built for this Python, so an application's environment needs only
numpy. Otherwise it is the one that the environment has. `scull exec` first runs this file, to see that there is one.

Any Python 3 must be able to read this, in order to say that it is too old.
"""

import os
import sys
from importlib import machinery, util

_BESIDE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def _has_module_for_this_python(package: str) -> bool:
    # Every Python looks for the stable ABI's ending, but ours is that of 3.12.
    endings = [each for each in machinery.EXTENSION_SUFFIXES if "abi3" not in each or sys.version_info >= (3, 12)]
    return any(os.path.exists(os.path.join(package, "_core" + ending)) for ending in endings)


def _find_package() -> machinery.ModuleSpec:
    python = "Python %d.%d" % sys.version_info[:2]
    if sys.flags.ignore_environment:
        raise ImportError(
            "with -E or -I, Python ignores PYTHONPATH, through which scull gets in; leave that option out (for a "
            "script that has it in its first line, run `python SCRIPT`), or call scull.install_as_paddle()"
        )
    if _has_module_for_this_python(_BESIDE):
        folders = [os.path.dirname(_BESIDE)]
    else:
        folders = [folder for folder in sys.path if os.path.basename(folder) != "_hook"]
    spec = machinery.PathFinder.find_spec("scull", folders)
    package = os.path.dirname(spec.origin or "") if spec else ""
    if spec is None or not os.path.isdir(os.path.join(package, "_paddle")) or not _has_module_for_this_python(package):
        raise ImportError(
            "this %s cannot import scull, or only an older one; install scull-runtime for it with `%s -m pip install`"
            % (python, sys.executable)
        )
    if util.find_spec("numpy") is None:
        raise ImportError("this %s cannot import numpy; run `%s -m pip install numpy`" % (python, sys.executable))
    return spec


def _turn_into(spec: machinery.ModuleSpec) -> None:
    """In place, since other threads may be waiting for this import."""
    module, fresh = sys.modules[__name__], util.module_from_spec(spec)
    names = vars(module)
    vars(module.__spec__).update(vars(spec))
    names.update(vars(fresh), __spec__=module.__spec__)
    for name in [name for name in names if not name.startswith("__")]:
        del names[name]
    assert spec.loader is not None
    spec.loader.exec_module(module)


if __name__ == "__main__":
    try:
        _find_package()
    except ImportError as error:
        sys.exit(str(error))
else:
    _turn_into(_find_package())
