"""Small traces in the PyTorch profiler's format, whose answers can be worked out by hand, and merging."""

import gzip
import json
import unittest

from recorded import GOLDEN, RANKMESH, QueryCase, column, events, run

BASE = 1_700_000_000_000_000_000


def event(category, name, start, length, **arguments):
    return {"args": {"name": "no event's", **arguments}, "ph": "X", "cat": category, "name": name,
            "pid": "gpu" if category == "kernel" else 77, "tid": "main", "ts": start, "dur": length}


def step(number, start, compute):
    """The device lags, so the collective runs after its step has ended on the host."""
    return [
        event("user_annotation", f"ProfilerStep#{number}", start, 100),
        event("gpu_user_annotation", f"ProfilerStep#{number}", start + 50, 400),
        event("user_annotation", "enumerate(DataLoader)#_Iter.__next__", start, 10),
        event("cpu_op", "aten::mm", start + 20, 10, flops=5000),
        event("cuda_runtime", "cudaLaunchKernel", start + 25, 1, correlation=2 * number),
        event("kernel", "gemm", start + 50, compute, correlation=2 * number, device=0),
        event("cpu_op", "record_param_comms", start + 40, 20),
        event("user_annotation", "nccl:all_reduce", start + 41, 10,
              **{"Input Dims": [[4, 8], [9]], "Input type": ["c10::Half"]}),
        event("gpu_user_annotation", "nccl:all_reduce", start + 40 + compute, 400 - compute),
        event("cuda_driver", "cuLaunchKernelEx", start + 45, 1, correlation=2 * number + 1),
        event("kernel", "ncclDevKernel_AllReduce(args)", start + 40 + compute, 400 - compute,
              correlation=2 * number + 1),
        {"ph": "s", "cat": "ac2g", "name": "ac2g", "id": number, "pid": 77, "tid": "main", "ts": start + 25},
    ]


def trace(rank, compute, base=0, steps=(551, 552)):
    listed = [entry for number in steps for entry in step(number, 1000 * (number - 550) - base, compute)]
    return {"traceEvents": listed[::-1], "distributedInfo": {"rank": rank, "world_size": 2},
            "baseTimeNanoseconds": BASE + 1000 * base}


class Pytorch(QueryCase):
    def job(self, *traces):
        folder = self.folder()
        for index, content in enumerate(traces):
            (folder / f"host_{index}.pt.trace.json.gz").write_bytes(gzip.compress(json.dumps(content).encode()))
        return folder

    def setUp(self):
        self.traces = self.job(trace(1, 300, base=500), trace(0, 100))

    def test_device_work_belongs_to_the_step_that_launched_it(self):
        self.assert_has(self.query(self.traces, 5, "--iteration-id", 2)["ranks"][0], span_us=390, computation_us=100,
                        communication_us=300, unoverlapped_communication_us=290, idle_us=0, overlap_pct=3.33)

    def test_a_collective_counts_once_and_ranks_share_an_axis(self):
        operations = self.query(self.traces, 6)["operations"]
        self.assertEqual([(row["name"], row["sequence"], row["straggler"]) for row in operations],
                         [("all_reduce", 1, 1), ("all_reduce", 2, 1)])
        self.assert_has(operations[0]["ranks"][0], rank=0, start_us=1140, wait_us=200, transit_us=100, bytes=64)

    def test_steps_flops_and_loading(self):
        self.assertEqual(column(self.query(self.traces, 1)["steps"], "interval_us"), [None, 900] * 2)
        self.assertEqual(self.query(self.traces, 2)["total_flops"], 20_000)
        self.assert_has(self.query(self.traces, 3, warning="no queue sizes"), mean_wait_us=10, mean_queue_size=None)
        self.assertIsNone(self.query(self.traces, 7, warning="do not say what went over which link"))
        self.assertIsNone(self.query(self.traces, 8, warning="no samples"))

    def test_large_timestamps_keep_their_nanoseconds(self):
        folder = self.folder()
        kernels = ",".join(f'{{"ph":"X","cat":"kernel","name":"k","ts":1700000000000000.{part},"dur":1e-3}}'
                           for part in ("001", "0079"))
        (folder / "a.json").write_text(f'{{"distributedInfo":{{"rank":0}},"traceEvents":[{kernels}]}}')
        self.assert_has(self.query(folder, 5)["ranks"][0], span_us=0.007, computation_us=0.002)

    def test_a_rank_that_lacks_a_step(self):
        folder = self.job(trace(0, 100), trace(1, 300, steps=[552]))
        data = self.query(folder, 6, warning="waits of some calls of all_reduce are unknown")
        self.assertEqual([(column(row["ranks"], "wait_us"), row["straggler"]) for row in data["operations"]],
                         [([None], None), ([200, 0], 1)])
        data = self.query(folder, 5, "--iteration-id", 1, warning="no step 1 .* on rank 1")
        self.assertEqual(column(data["ranks"], "rank"), [0])

    def test_traces_without_ranks(self):
        nameless = [{"traceEvents": [event("kernel", "gemm", 0, 5, device=device)]} for device in (0, 1)]
        self.assertEqual(self.query(self.job(*nameless), 0, warning="no rank in .*host_0"), "1")
        self.assertEqual(self.query(self.job(nameless[0], nameless[0]), 0, warning="no rank"), "0")
        mixed = self.job(trace(0, 100), trace(1, 100), nameless[0])
        self.assertEqual(self.query(mixed, 0, warning="left out"), "0")
        self.assertEqual(len(self.query(mixed, 5, warning="no rank in .*host_2.*: left out")["ranks"]), 2)

    def test_a_cut_file_is_corrupt(self):
        (self.traces / "third.json").write_text(json.dumps(trace(2, 100))[:-400])
        self.refused("third.json is corrupt: .*parse error", self.traces, 5)

    def merged(self, folder, name):
        path = self.folder() / name
        self.assertEqual(run([RANKMESH, "merge", folder, "-o", path]).returncode, 0)
        text = gzip.decompress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes()
        listed = json.loads(text)["traceEvents"]
        processes = {entry["pid"]: entry["args"]["name"] for entry in listed if entry["name"] == "process_name"}
        return [{**entry, "pid": processes[entry["pid"]]}
                for entry in listed if not entry["name"].startswith("process_")]

    def test_merging_keeps_ranks_and_their_flows_apart(self):
        merged = self.merged(self.traces, "all.json.gz")
        self.assertEqual(len(merged), 48)
        self.assertEqual(sorted((entry["pid"], entry["ts"]) for entry in merged if entry["name"] == "gemm"),
                         [(f"rank {rank} (gpu)", start) for rank in (0, 1) for start in (1050, 2050)])
        self.assertEqual(len({entry["id"] for entry in merged if "id" in entry}), 4)
        self.assertIn([[4, 8], [9]], [entry.get("args", {}).get("Input Dims") for entry in merged])

    def test_merging_our_own_keeps_every_event(self):
        self.assertEqual(self.merged(GOLDEN, "all.json"),
                         [{**entry, "pid": f"rank {rank}"} for rank in (0, 1) for entry in events(GOLDEN, rank)[1:]])


if __name__ == "__main__":
    unittest.main()
