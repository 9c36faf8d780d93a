"""The `gabbro` command."""

import json
import sys

from . import _check, _launch, get_info

USAGE = """\
usage: gabbro run COMMAND [ARGUMENT...]       run a program with Gabbro preloaded
       gabbro check [--orders N...]           compare errors and times with NumPy's
       gabbro info                            print the version, instruction set, threads and GPU
       python -m gabbro SCRIPT [ARGUMENT...]  like `python SCRIPT`; also takes -m and -c
"""


def main() -> int:
    # argparse would take the program's options for its own.
    command, *arguments = sys.argv[1:] or [""]
    if command in ("-h", "--help"):
        print(USAGE, end="")
        return 0
    if command == "--version":
        print("gabbro", get_info()["version"])
        return 0
    if command == "check":
        return _check.run_check(arguments)
    if command == "info" and not arguments:
        print(json.dumps(get_info(), indent=2))
        return 0
    if command == "run":
        program = arguments[1:] if arguments[:1] == ["--"] else arguments
        if program and program[0]:
            _launch.exec_command(program)
    elif command not in ("", "info"):
        _launch.exec_python([command, *arguments])
    print(USAGE, end="", file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main())
