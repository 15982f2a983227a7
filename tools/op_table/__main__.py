"""`python -m tools.op_table` rewrites the table; with `--check` it only compares."""

import argparse
import json
import sys

from tools.op_table.cross_check import disagreements
from tools.op_table.generate import generate


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.op_table", description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if the table is out of date")
    parser.add_argument(
        "--against-op-db", action="store_true", help="list where op_db's other samples disagree"
    )
    arguments = parser.parse_args()
    if arguments.against_op_db:
        found = list(disagreements())
        print("\n".join(found) or "The table agrees with op_db.")
        return 1 if found else 0
    status = 0
    for path, text in generate().items():
        if not arguments.check:
            path.write_text(text, encoding="utf-8", newline="\n")
            print(f"{path.name}: {len(text.splitlines())} entries")
            continue
        changed = set(text.splitlines()) ^ set(path.read_text(encoding="utf-8").splitlines())
        if names := sorted({json.loads(line)["name"] for line in changed}):
            print(f"{path.name} disagrees with the installed torch on: {', '.join(names)}")
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
