"""Runs the soak of jobs that recover, times a recovery beside Open MPI 5's, and times a checkpoint's save."""

import argparse
import operator
import statistics
import subprocess
import sys
from pathlib import Path

from network import isolate
from peers import OPEN_MPI_5
from timing import KIB, MIB, describe_size, interleaved_runs, paired

RANKS = 8
DEADLINE_SECONDS = 10


def recovery_time(command: list) -> float | None:
    """From the victim's time to the last survivor's, or None unless every rank has printed one."""
    job = subprocess.run(["timeout", str(DEADLINE_SECONDS), *map(str, command)], stdin=subprocess.DEVNULL,
                         capture_output=True, text=True, check=False)
    times = [float(line) for line in job.stdout.splitlines() if line.replace(".", "").isdigit()]
    return max(times) - min(times) if len(times) == RANKS else None


def time_kills(build: Path, repeats: int) -> None:
    print(f"| From the kill to an allreduce, {RANKS} ranks | Median, ms | Longest, ms | Jobs that recovered |")
    print("| --- | --- | --- | --- |")
    for link in ("shm", "tcp"):
        commands = {"rankmesh": [build / "recovery_costs", "kill", link, RANKS],
                    OPEN_MPI_5.name: [*OPEN_MPI_5.start(link, RANKS), "--with-ft", "ulfm", build / "recovery_on_mpi"]}
        rounds = [[recovery_time(command) for command in commands.values()] for _ in range(repeats)]
        for name, runs in zip(commands, zip(*rounds)):
            times = [time for time in runs if time is not None]
            figures = f"{statistics.median(times):.2f} | {max(times):.2f}" if times else " | "
            print(f"| {name}, {link} | {figures} | {len(times)} of {repeats} |", flush=True)


def time_saves(build: Path, repeats: int) -> None:
    print("| Link | Ranks | Copies | On each rank | Save, µs | To sending | To sending, and keeping two versions |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for link in ("shm", "tcp"):
        for ranks, copies, size in [(2, 2, KIB), (2, 2, 64 * KIB), (2, 2, MIB), (2, 2, 64 * MIB), (4, 3, 16 * MIB)]:
            command = [build / "recovery_costs", "save", link, ranks, copies, size]
            saves, *peers = interleaved_runs({"save": command}, repeats)["save"]
            ratios = " | ".join(f"{paired(operator.truediv, saves, peer):.2f}" for peer in peers)
            print(f"| {link} | {ranks} | {copies} | {describe_size(size)} | {statistics.median(saves):,.1f} | {ratios} |",
                  flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of the benchmark programs")
    parser.add_argument("part", nargs="?", choices=["kill", "save", "soak"], help="all three by default")
    parser.add_argument("--repeats", type=int, default=9)
    options = parser.parse_args()
    isolate()
    if options.part in (None, "kill"):
        time_kills(options.build, options.repeats)
        print()
    if options.part in (None, "save"):
        time_saves(options.build, options.repeats)
        print(flush=True)
    if options.part in (None, "soak"):
        sys.exit(subprocess.run([options.build / "recovery_soak"], check=False).returncode)


if __name__ == "__main__":
    main()
