"""Run benchmarks, and print their figures as Markdown."""

import argparse
import importlib
import os
import pkgutil
import sys
import time
import traceback
from pathlib import Path

from benchmarks.common import report
from benchmarks.common.options import PEERS, Options
from benchmarks.common.timing import TRIAL

HEADLINE = ["forests", "boosting", "defaults", "files", "growth"]


def jobs():
    """Each job's module, by name. None imports a peer until it runs."""
    found = pkgutil.iter_modules([str(Path(__file__).parent)])
    names = [job.name for job in found if not job.ispkg and job.name != "__main__"]
    return {name: importlib.import_module(f"benchmarks.{name}") for name in names}


def make_parser(known):
    lines = [f"  {name:<19}{job.__doc__.splitlines()[0]}" for name, job in known.items()]
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog="\n".join(["jobs:", *lines]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("jobs", nargs="*", metavar="JOB", help=f"or 'all'; by default {', '.join(HEADLINE)}")
    add("--tables", type=Path, metavar="FOLDER", help="Parquet files, each with its target last")
    add("-k", nargs="+", default=[], metavar="NAME", help="only the cases whose names hold this")
    add(
        "--peers",
        nargs="*",
        default=list(PEERS),
        choices=PEERS,
        metavar="PEER",
        help=f"where a job has several, only these of: {', '.join(PEERS)}",
    )
    add("--repeats", type=int, metavar="N", help="simulated tables for each rate")
    add("--weka", type=Path, metavar="JAR", help="weka.jar, to race C4.5 against J48")
    add("--trial", action="store_true", help="tiny sizes, to see that the jobs run")
    return parser


def main(arguments=None):
    known = jobs()
    parser = make_parser(known)
    given = parser.parse_args(arguments)
    if unknown := set(given.jobs) - {*known, "all"}:
        parser.error(f"no job is named {min(unknown)}. Choose from: {', '.join(known)}")
    if given.tables and not any(given.tables.glob("*.parquet")):
        parser.error(f"{given.tables} holds no Parquet file")
    if given.trial:
        os.environ[TRIAL] = "1"
        report.note("A trial on tiny tables: its figures mean nothing.")

    options = Options(given.tables, given.k, given.peers, given.repeats, given.weka)
    report.setup(PEERS.values(), given.tables and f"The folder {given.tables.resolve().name}")
    failed = False
    for name in known if "all" in given.jobs else given.jobs or HEADLINE:
        print(f"## {name}\n\n{known[name].__doc__.strip()}\n", flush=True)
        start = time.perf_counter()
        try:
            known[name].run(options)
        except Exception as error:  # The other jobs' figures are still worth having.
            traceback.print_exc()
            report.note(f"This job failed: {error!r:.200}")
            failed = True
        print(f"{name} took {time.perf_counter() - start:.0f} s", file=sys.stderr)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
