"""Times whole programs beside their twins on MPI: NAS CG and FT of class A, and a stencil with 26 neighbours.

The whole time is the slowest rank's, from a barrier after set-up to the end of the computation. The time in
communication is the mean over the ranks of the time inside communication calls, waits for slower ranks included. The
last figure adds up, for each exchange, the least time that any rank has spent in it.
"""

import argparse
import itertools
import re
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from operator import truediv
from pathlib import Path

import network
from peers import MPIS, mpis_for, start_rankmesh
from timing import paired

DEADLINE_SECONDS = 60
OURS = "rankmesh"
LIBRARIES = [OURS, *(mpi.name for mpi in MPIS)]
FIGURES = ["Whole time", "In communication", "Without waits for slower ranks"]  # as the programs label them

Times = dict[str, list[float]]  # for each library, one figure's value in every round


@dataclass(frozen=True)
class Program:
    title: str
    stem: str  # of its binaries' names
    arguments: tuple[str, ...] = ()


@dataclass(frozen=True)
class Case:
    program: Program
    link: str
    ranks: int

    def __str__(self) -> str:
        return f"{self.program.title}, {self.link}, {self.ranks} ranks"

    def commands(self, folder: Path) -> dict[str, list[str]]:
        def command(start: list[str], suffix: str) -> list[str]:
            return [*start, str(folder / f"{self.program.stem}{suffix}"), *self.program.arguments]

        ours = {OURS: command(start_rankmesh(self.link, self.ranks), "_rankmesh")}
        return ours | {mpi.name: command(mpi.start(self.link, self.ranks), mpi.suffix)
                       for mpi in mpis_for(self.link, self.ranks)}


PROGRAMS = [Program("CG", "cg", ("A",)), Program("FT", "ft", ("A",)), Program("stencil", "stencil")]
CASES = [Case(program, link, ranks) for program in PROGRAMS for link, ranks in [("shm", 2), ("shm", 4), ("tcp", 2)]]


def run_checked(command: list[str]) -> dict[str, float]:
    """Each figure in seconds. A wrong answer ends the script."""
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as job:
        try:
            output, _ = job.communicate(timeout=DEADLINE_SECONDS)
        finally:
            job.terminate()  # a launcher that is killed outright leaves its ranks running
    if job.returncode != 0 or "This matches" not in output:
        raise SystemExit(f"{' '.join(command)}\ngave no right answer, and status {job.returncode}:\n{output}")
    return {figure: float(re.search(rf"{figure}: (\S+) s", output)[1]) for figure in FIGURES}


def rounds_within(seconds: float) -> Iterator[int]:
    """Counts from 0, for as long as one more round is likely to end in time."""
    start = time.monotonic()
    for number in itertools.count():
        yield number
        elapsed = time.monotonic() - start
        if elapsed + elapsed / (number + 1) > seconds:
            return


def measure(cases: list[Case], options: argparse.Namespace) -> dict[tuple[Case, str], Times]:
    results: dict[tuple[Case, str], Times] = defaultdict(lambda: defaultdict(list))
    for number in range(options.repeats) if options.repeats else rounds_within(options.seconds):
        print(f"round {number + 1}", file=sys.stderr)
        for case in cases:
            commands = list(case.commands(options.build / "programs").items())
            first = number % len(commands)  # so that no library always follows another case
            for library, command in commands[first:] + commands[:first]:
                for figure, seconds in run_checked(command).items():
                    results[case, figure][library].append(seconds)
    return results


def ratio(times: Times) -> float:
    """To the peer that does best against rankmesh."""
    return max(paired(truediv, times[OURS], theirs) for library, theirs in times.items() if library != OURS)


def print_table(results: dict[tuple[Case, str], Times]) -> None:
    rounds = min(len(times[OURS]) for times in results.values())
    print(f"Medians in ms. Rounds: {rounds}. Every answer was right.\n")
    heads = ["Case", "Figure", *LIBRARIES, "Ratio"]
    print(f"| {' | '.join(heads)} |\n{'| --- ' * len(heads)}|")
    for (case, figure), times in results.items():
        cells = [f"{1000 * statistics.median(times[name]):,.0f}" if name in times else "" for name in LIBRARIES]
        print(f"| {case} | {figure} | {' | '.join(cells)} | {ratio(times):.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of the benchmark programs")
    parser.add_argument("parts", nargs="*", help="runs only the cases whose names contain all of these")
    parser.add_argument("--seconds", type=float, default=220, help="the time in which the rounds should fit")
    parser.add_argument("--repeats", type=int, help="a number of rounds, however long they take")
    options = parser.parse_args()
    cases = [case for case in CASES if all(part in str(case) for part in options.parts)]
    if not cases:
        parser.error(f"no case has such a name; the cases are: {'; '.join(map(str, CASES))}")
    network.isolate()
    print_table(measure(cases, options))


if __name__ == "__main__":
    main()
