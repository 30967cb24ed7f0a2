"""`tenon run` puts this folder on PYTHONPATH, so a program and its Python children start here."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

# A child may be any Python, such as a system tool's. No binding runs on one older than this.
_OLDEST_PYTHON = (3, 8)


def _load(package: str) -> None:
    # By its path, since the child's environment may not have Tenon.
    spec = PathFinder.find_spec("_library", [package])
    assert spec is not None and spec.loader is not None
    library = module_from_spec(spec)
    try:
        spec.loader.exec_module(library)
        library.load()
    except Exception as error:
        # Python would only warn, and go on to run the program on the stock library.
        sys.stderr.write(f"tenon run: {error}\n")
        os._exit(1)


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    if sys.version_info >= _OLDEST_PYTHON:
        _load(os.path.dirname(here))

    # The environment's own sitecustomize, which this one hides, still runs.
    spec = PathFinder.find_spec(__name__)
    if spec is not None and spec.loader is not None:
        sys.modules[__name__] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


_start()
