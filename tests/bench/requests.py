"""Times requests and a plain worker's waits on two ranks over shared memory, beside Open MPI and MPICH."""

import argparse
import statistics
from pathlib import Path

from sweep import Case, describe_time, measure, ratio

CASES = {
    Case("shm", 2, "four_requests", 512): "Two receives and two sends of 512 B, started and then awaited",
    Case("shm", 2, "many_requests", 8): "32 receives and 32 sends of 8 B, started and then awaited",
    Case("shm", 2, "plain_allreduce", 8): "An 8-byte allreduce through `comm.wait`",
    Case("shm", 2, "plain_requests", 8): "A plain worker's start, start, wait, wait, with an unrelated receive posted",
}
LIBRARIES = ["rankmesh", "Open MPI", "MPICH"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of the benchmark programs")
    parser.add_argument("--repeats", type=int, default=15)
    parser.add_argument("--milliseconds", type=float, default=20, help="the least time of one measurement")
    options = parser.parse_args()
    print(f"| Case | {' | '.join(LIBRARIES)} | Ratio to Open MPI | To the faster |\n" + "| --- " * 6 + "|")
    for case, times in measure(list(CASES), options.build, options).items():
        cells = [describe_time(statistics.median(times[name])) for name in LIBRARIES]
        print(f"| {CASES[case]} | {' | '.join(cells)} | {ratio(times, ('Open MPI',)):.2f} | {ratio(times):.2f} |")


if __name__ == "__main__":
    main()
