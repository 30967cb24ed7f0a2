"""`tenon run` puts this folder on PYTHONPATH, so a program and its Python children start here."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]

    # By its path, since a child may be another environment's Python.
    spec = PathFinder.find_spec("_library", [os.path.dirname(here)])
    assert spec is not None and spec.loader is not None
    library = module_from_spec(spec)
    try:
        spec.loader.exec_module(library)
        library.load()
    except Exception as error:
        # Python would only warn, and go on to run the program on the stock library.
        sys.stderr.write(f"tenon run: {error}\n")
        os._exit(1)

    # The environment's own sitecustomize, which this one hides, still runs.
    spec = PathFinder.find_spec(__name__)
    if spec is not None and spec.loader is not None:
        sys.modules[__name__] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


_start()
