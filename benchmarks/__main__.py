"""Runs rows of docs/results.md, and stores each in benchmarks/results/ROW.json."""

import argparse
import json
from datetime import date
from importlib import metadata

from benchmarks import (
    atari100k,
    compatibility,
    control,
    exploration,
    faults,
    gpu,
    learning,
    planning,
    sample_factory,
    speed,
    stepping,
    study,
    time_to_score,
    wide,
    world,
)
from benchmarks.progress import RESULTS
from rlrun.runs.environment import hardware, versions

_MODULES = (
    speed,
    stepping,
    wide,
    time_to_score,
    sample_factory,
    learning,
    exploration,
    control,
    atari100k,
    planning,
    world,
    faults,
    study,
    compatibility,
    gpu,
)
ROWS = {name: row for module in _MODULES for name, row in module.ROWS.items()}


def main() -> None:
    listing = "\n".join(f"  {name:25}{(row.__doc__ or '').splitlines()[0]}" for name, row in ROWS.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog=f"rows:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="all but gpu if left out, which takes hours")
    names = parser.parse_args().rows or [name for name in ROWS if name != "gpu"]
    if unknown := [name for name in names if name not in ROWS]:
        parser.error(f"no such row: {', '.join(unknown)}")
    peers = {
        each.name: each.version
        for each in metadata.distributions()
        if each.name in ("stable_baselines3", "envpool")
    }
    for name in names:
        result = ROWS[name]()
        setting = {"date": str(date.today()), "hardware": hardware(), "versions": versions() | peers}
        (RESULTS / f"{name}.json").write_text(json.dumps({**result, **setting}, indent=1) + "\n")
        print(name, json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
