"""Times views, halos, irregular exchange and special sums beside the other ways of doing the same.

Each program in patterns/ prints a line for each case and way. A ratio is rankmesh's time over that way's, on the
library that does it fastest.
"""

import argparse
import statistics
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from operator import truediv
from pathlib import Path

import network
from peers import mpis_for, start_rankmesh
from timing import DEADLINE_SECONDS, paired

OURS = "rankmesh"
SETTINGS = [("shm", 2), ("shm", 4), ("tcp", 2)]
SOURCES = Path(__file__).parent / "patterns"

Times = dict[tuple[str, str], list[float]]  # for each way and library, the time in every round


@dataclass(frozen=True)
class Job:
    program: str
    link: str
    ranks: int

    def __str__(self) -> str:
        return f"{self.program}, {self.link}, {self.ranks} ranks"

    def commands(self, folder: Path) -> dict[str, list]:
        mpis = mpis_for(self.link, self.ranks) if (SOURCES / f"{self.program}_on_mpi.cpp").exists() else []
        ours = {OURS: [*start_rankmesh(self.link, self.ranks), folder / f"{self.program}_rankmesh"]}
        return ours | {mpi.name: [*mpi.start(self.link, self.ranks), folder / f"{self.program}{mpi.suffix}"]
                       for mpi in mpis}


def lines_of(command: list) -> list[list[str]]:
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as job:
        try:
            output, _ = job.communicate(timeout=DEADLINE_SECONDS)
        finally:
            job.terminate()  # a launcher that is killed outright leaves its ranks running
    if job.returncode != 0:
        raise subprocess.CalledProcessError(job.returncode, job.args)
    return [line.split("\t") for line in output.splitlines()]


def measure(job: Job, folder: Path, repeats: int) -> dict[str, Times]:
    cases: dict[str, Times] = defaultdict(lambda: defaultdict(list))
    for _ in range(repeats):
        for library, command in job.commands(folder).items():
            for case, way, microseconds in lines_of(command):
                cases[case][way, library].append(float(microseconds))
    return cases


def comparisons(times: Times) -> list[str]:
    ratios: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for (way, library), theirs in times.items():
        if way:
            ratios[way].append((paired(truediv, times["", OURS], theirs), library))
    return [f"{ratio:.3g} of {way} ({library})" for way, found in ratios.items() for ratio, library in [max(found)]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of the benchmark programs")
    parser.add_argument("parts", nargs="*", help="runs only the jobs whose names contain all of these")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    programs = sorted(source.name.removesuffix("_on_rankmesh.cpp") for source in SOURCES.glob("*_on_rankmesh.cpp"))
    all_jobs = [Job(program, link, ranks) for program in programs for link, ranks in SETTINGS]
    jobs = [job for job in all_jobs if all(part in str(job) for part in options.parts)]
    if not jobs:
        parser.error(f"no job has such a name; the jobs are: {'; '.join(map(str, all_jobs))}")
    network.isolate()
    print("| Job | Case | Median, µs | Ratios |\n| --- | --- | --- | --- |")
    for job in jobs:
        for case, times in measure(job, options.build / "patterns", options.repeats).items():
            print(f"| {job} | {case} | {statistics.median(times['', OURS]):,.2f} | {'; '.join(comparisons(times))} |")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
