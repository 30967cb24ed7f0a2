"""The `tenon` command: `run`, `enable` and `disable` here, and the rest in the native program."""

import argparse
import os
import signal
import sys
from typing import NoReturn

from . import _enable
from ._compile import package_folders
from ._library import PACKAGE


def _run(arguments: list[str]) -> NoReturn:
    folders = [str(PACKAGE / "_startup"), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    os.execv(sys.executable, [sys.executable, *arguments])


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tenon")
    commands = parser.add_subparsers(dest="command", required=True)
    about = "Runs an unchanged Python program on Tenon."
    run = commands.add_parser("run", description=about)
    run.add_argument("script", help="a file, or -m MODULE")
    run.add_argument("args", nargs="*", default=[], help="the program's own arguments")
    commands.add_parser("enable", description="Makes every Python of this environment use Tenon.")
    commands.add_parser("disable", description="Undoes `tenon enable`.")
    return parser.parse_args()


def _dispatch() -> None:
    match sys.argv[1:]:
        # What follows the script is its own. Python's other options are refused: some would ignore
        # PYTHONPATH, and run the program on the stock library.
        case ["run", script, *rest] if script == "-m" or not script.startswith("-"):
            _run([script, *rest])
        case ["run", *_]:
            options = _parse()
            _run(["--", options.script, *options.args])
        case ["enable" | "disable", *_]:
            action = _enable.enable if _parse().command == "enable" else _enable.disable
            print(action())
        case arguments:
            # The native program looks for the vendors' compilers among these packages.
            os.environ["PYTHONPATH"] = os.pathsep.join(package_folders())
            os.execv(PACKAGE / "bin/tenon", ["tenon", *arguments])


def main() -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Ends quietly before `| head`.
    try:
        _dispatch()
    except OSError as error:
        print(f"tenon: error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
