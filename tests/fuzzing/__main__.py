"""Lints mutated programs, and prints each internal error once. Exits 1 on one, or on a hang."""

import argparse
import faulthandler
import sys

from tests.fuzzing import internal_errors, program

_SECONDS_TO_A_HANG = 60


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.fuzzing", description=__doc__)
    parser.add_argument("--count", type=int, default=10_000, help="how many programs")
    parser.add_argument("--start", type=int, default=0, help="the first seed")
    parser.add_argument("--show", type=int, metavar="SEED", help="print one program")
    options = parser.parse_args()
    if options.show is not None:
        print(program(options.show), end="")
        return 0
    seen = set()
    for seed in range(options.start, options.start + options.count):
        print(seed, end="\r", file=sys.stderr, flush=True)
        faulthandler.dump_traceback_later(_SECONDS_TO_A_HANG, exit=True)
        for error in set(internal_errors(seed)) - seen:
            seen.add(error)
            print(f"seed {seed}: {error}", flush=True)
    faulthandler.cancel_dump_traceback_later()
    print(f"{options.count} programs, {len(seen)} different internal errors")
    return int(bool(seen))


if __name__ == "__main__":
    sys.exit(main())
