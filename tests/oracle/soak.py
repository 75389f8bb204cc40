"""Check the properties on many more histories than the tests have time for: `make soak`."""

import argparse
import sys
import time
from itertools import product

from tests.oracle.properties import HISTORIES, PROPERTIES, counterexample


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=1000, help="the first seed")
    parser.add_argument("--seeds", type=int, default=5000, help="how many histories of each kind")
    parser.add_argument("--only", choices=PROPERTIES, help="one property instead of all")
    parser.add_argument("--kind", choices=HISTORIES, help="one kind of history instead of all")
    parser.add_argument("--failures", type=int, default=1, help="stop after this many")
    parser.add_argument("--minutes", type=float, default=float("inf"), help="start no seed after this long")
    options = parser.parse_args()
    names, kinds = [options.only] if options.only else PROPERTIES, [options.kind] if options.kind else HISTORIES
    failures, until = 0, time.monotonic() + 60 * options.minutes
    for count, seed in enumerate(range(options.first, options.first + options.seeds), 1):
        for name, kind in product(names, kinds):
            if report := counterexample(name, kind, seed):
                print(report, end="\n\n", flush=True)
                failures += 1
            if failures == options.failures:
                return 1
        is_last = count == options.seeds or time.monotonic() >= until
        if count % 10 == 0 or is_last:
            print(f"{count} seeds, {failures} failures", flush=True)
        if is_last:
            break
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
