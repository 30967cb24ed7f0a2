"""`tenon enable` and `tenon disable`: one start-up file, which opens the library in each Python."""

import site
import sysconfig
import tempfile
from pathlib import Path

from ._library import PACKAGE

# Python runs these files in the order of their names, and another might import tvm_ffi.
_NAME = "00-tenon-enable.pth"

# The library's module is found by its path, so the line does nothing once Tenon is uninstalled.
_TEXT = (
    "# Written by `tenon enable`. Remove it with `tenon disable`.\n"
    "import importlib.machinery as m, importlib.util as u, os, sys; "
    "spec = m.PathFinder.find_spec('_library', {folders}); "
    "library = spec and u.module_from_spec(spec); "
    "library and (spec.loader.exec_module(library), library.load())\n"
)
# Python has put the file's own folder on the path by then, wherever the environment has moved to.
_BESIDE_THE_FILE = (
    f"[file.removesuffix('{_NAME}') + 'tenon' for file in "
    f"filter(os.path.exists, [folder + '/{_NAME}' for folder in sys.path])]"
)


def _file() -> Path:
    is_users_own = PACKAGE.parent == Path(site.getusersitepackages())
    return Path(PACKAGE.parent if is_users_own else sysconfig.get_path("purelib"), _NAME)


def enable() -> str:
    file = _file()
    is_beside_the_file = PACKAGE.parent.samefile(file.parent)
    folders = _BESIDE_THE_FILE if is_beside_the_file else ascii([str(PACKAGE)])
    # Renamed into place, since another Python may be starting.
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        draft = Path(folder, _NAME)
        draft.write_text(_TEXT.format(folders=folders), encoding="ascii")
        draft.chmod(0o644)
        draft.replace(file)
    return f"This environment now uses Tenon, through {file}"


def disable() -> str:
    file = _file()
    try:
        file.unlink()
    except FileNotFoundError:
        return "Tenon is not enabled in this environment"
    return f"Removed {file}"
