"""Reads shuffled batches with BatchLoader and with pyarrow's dataset scanner, in turns, and prints the medians."""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

FILES = 8
GROUPS = 4  # in each file
MIXED_GROUPS = 4
DEADLINE_SECONDS = 300
RANDOM = np.random.default_rng(1)


def numbers(rows: int) -> dict:
    return {f"feature_{index}": RANDOM.random(rows, dtype=np.float32) for index in range(16)}


def mixed(rows: int) -> dict:
    labels = RANDOM.integers(0, 1000, rows)
    return {"label": labels, "score": RANDOM.random(rows), "name": pa.array(RANDOM.integers(0, 1 << 60, rows)).cast("string")}


def tokens(rows: int) -> dict:
    ends = np.concatenate([[0], np.cumsum(RANDOM.integers(64, 448, rows))]).astype(np.int32)
    return {"tokens": pa.ListArray.from_arrays(ends, RANDOM.integers(0, 50_000, ends[-1], dtype=np.int32))}


# The columns, the rows of a group, and those of a batch.
SHAPES = {"numbers": (numbers, 100_000, 1024), "mixed": (mixed, 200_000, 256), "tokens": (tokens, 5_000, 32)}


def write_files(folder: Path, shape: str) -> None:
    columns, group, _ = SHAPES[shape]
    rows = GROUPS * group
    for file in range(FILES):
        table = pa.table({"id": np.arange(file * rows, (file + 1) * rows), **columns(rows)})
        pq.write_table(table, folder / f"{file}.parquet", row_group_size=group)


def read_with_pyarrow(folder: Path, group: int, batch_size: int) -> list[float]:
    """The same shuffle: row groups in a random order, and the rows of a few of them mixed. One scanner reads ahead."""
    start = time.perf_counter()
    dataset = ds.dataset(folder)
    groups = [part for file in dataset.get_fragments() for part in file.split_by_row_group()]
    line = ds.FileSystemDataset([groups[index] for index in RANDOM.permutation(len(groups))], dataset.schema, dataset.format)
    scanned = line.scanner(batch_size=group).to_batches()
    rows = total = 0
    for window in zip(*[scanned] * MIXED_GROUPS):
        table = pa.Table.from_batches(window)
        shuffled = table.take(RANDOM.permutation(len(table)))
        total += int(shuffled["id"].to_numpy().sum())
        rows += sum(len(batch) for batch in shuffled.to_batches(batch_size))
    return [time.perf_counter() - start, rows, total]


def run_pyarrow(folder: Path, group: int, batch_size: int) -> list[float]:
    """Like the program, it measures the second of two epochs."""
    read_with_pyarrow(folder, group, batch_size)
    return read_with_pyarrow(folder, group, batch_size)


def run_program(*command: object) -> list[float]:
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True, timeout=DEADLINE_SECONDS)
    return [float(word) for word in done.stdout.split()]


def compare(shape: str, program: Path, repeats: int) -> str:
    _, group, batch_size = SHAPES[shape]
    rows = FILES * GROUPS * group
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryDirectory() as larger:
        write_files(Path(name), shape)
        turns = [(run_program(program, name, batch_size), run_pyarrow(Path(name), group, batch_size)) for _ in range(repeats)]
        for file in range(10 * FILES):
            (Path(larger) / f"{file}.parquet").hardlink_to(Path(name) / f"{file % FILES}.parquet")
        larger_peak = run_program(program, larger, batch_size)[3]
    if any(run[1:3] != [rows, rows * (rows - 1) // 2] for turn in turns for run in turn):
        raise SystemExit(f"{shape}: a run gave the wrong rows: {turns}")
    ours, theirs = (rows / statistics.median(run[0] for run in runs) / 1e6 for runs in zip(*turns))
    ratio = statistics.median(peer[0] / own[0] for own, peer in turns)
    peak = statistics.median(own[3] for own, _ in turns)
    return f"| {shape} | {ours:.2f} | {theirs:.2f} | {ratio:.2f} | {peak:.0f} | {larger_peak:.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    print("| Rows | rankmesh, million rows/s | pyarrow | Times as many | Peak memory, MiB | At ten times the data |")
    print("| --- | --- | --- | --- | --- | --- |")
    for shape in SHAPES:
        print(compare(shape, options.program, options.repeats), flush=True)


if __name__ == "__main__":
    main()
