"""Runs the task farm beside mpi4py.futures and a plain loop in MPI, interleaved, and prints the medians."""

import argparse
from pathlib import Path

from network import isolate
from peers import OPEN_MPI_4
from timing import interleaved_medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of the benchmark programs")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    isolate()

    def ours(kind: str, ranks: int, tasks: int) -> list[str]:
        return [str(options.build / "farm"), kind, str(ranks), str(tasks)]

    print("| Empty tasks | Ranks | Tasks a second | rankmesh is faster by |\n| --- | --- | --- | --- |")
    for ranks in (2, 3):
        start = OPEN_MPI_4.start("shm", ranks)
        futures = [*start, "/usr/bin/python3", str(Path(__file__).with_name("farm_on_mpi4py.py"))]
        medians = interleaved_medians({"rankmesh": ours("empty", ranks, 1_000_000),
                                       "a loop in MPI": [*start, str(options.build / "farm_on_mpi"), "200000"],
                                       "mpi4py.futures": [*futures, "2000", "1"],
                                       "mpi4py.futures, `chunksize=4096`": [*futures, "500000", "4096"]},
                                      options.repeats)
        for name, time in medians.items():
            print(f"| {name} | {ranks} | {1e6 / time:,.0f} | {time / medians['rankmesh']:,.1f} |", flush=True)

    print("\n| Tasks, 3 ranks | Time, ms | Peak memory of a rank, MiB |\n| --- | --- | --- |")
    for tasks in (1, 100_000, 300_000, 1_000_000):
        medians = interleaved_medians({kind: ours(kind, 3, tasks) for kind in ("empty", "peak")}, options.repeats)
        print(f"| {tasks:,} | {medians['empty'] * tasks / 1000:.1f} | {medians['peak']:.1f} |", flush=True)

    ratio = interleaved_medians({"uneven": ours("uneven", 3, 200)}, min(options.repeats, 3))["uneven"]
    print(f"\n200 tasks of 1 to 100 ms on 2 workers take {ratio:.3f} times their ideal time.")


if __name__ == "__main__":
    main()
