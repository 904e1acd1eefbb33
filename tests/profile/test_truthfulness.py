"""Traces in the PyTorch profiler's format on which it is easy to give a confident wrong answer."""

import json
import unittest

from recorded import RANKMESH, QueryCase, column, run

STEP = 10_000
UNKNOWN = "the waits of some calls of allreduce are unknown: "


def event(category, name, start, length, **arguments):
    return {"ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1, "ts": start, "dur": length, "args": arguments}


def kernel(name, start, end, category="kernel", **arguments):
    return event(category, name, start, end - start, device=0, **arguments)


def collective(start, end, size=1000, ranks="", name="allreduce"):
    return kernel("ncclDevKernel(args)", start, end, dtype="Float", **{
        "Collective name": name, "In msg nelems": size, "Process Group Name": "0", "Process Group Ranks": ranks})


def step(number, *work):
    """The times of `work` count from the start of the step."""
    return [event("user_annotation", f"ProfilerStep#{number}", number * STEP, STEP),
            *({**entry, "ts": entry["ts"] + number * STEP} for entry in work)]


def training(numbers, compute=9500, **arguments):
    return [entry for number in numbers
            for entry in step(number, kernel("gemm", 0, compute), collective(compute, STEP, **arguments))]


def text_of(rank, size, events, **info):
    return json.dumps({"distributedInfo": {"rank": rank, "world_size": size, **info}, "traceEvents": events})


class Truthfulness(QueryCase):
    def job(self, *ranks, **info):
        folder = self.folder()
        for rank, events in enumerate(ranks):
            (folder / f"{rank}.pt.trace.json").write_text(text_of(rank, len(ranks), events, **info))
        return folder

    def headline(self, folder):
        return self.report(folder)[0][0]

    def test_the_time_before_the_first_kernel_counts(self):
        loading = event("user_annotation", "enumerate(DataLoader)#next", 0, 9000)
        folder = self.job(*[step(1, loading, kernel("gemm", 9000, STEP))] * 2)
        self.assertRegex(self.headline(folder), "^the ranks waited for their input data 90% of the run")
        for rows in self.query(folder, 5).values():
            self.assert_has(rows[0], span_us=1000, idle_us=0, whole_us=STEP, whole_idle_us=9000, data_wait_us=9000)
        self.assertEqual(column(self.query(folder, 4)["advice"], "topic"), ["data_loading"])

    def test_loading_behind_the_device_costs_nothing(self):
        loading = event("user_annotation", "enumerate(DataLoader)#next", 0, 9000)
        self.assertRegex(self.headline(self.job(*[step(1, loading, kernel("gemm", 0, STEP))] * 2)), "computation took 100%")

    def test_ranks_that_recorded_different_steps(self):
        folder = self.job(training([1, 2, 3]), training([2, 3, 4]))
        data = self.query(folder, 1, warning=UNKNOWN + "some rank has none at the same time")
        self.assertEqual([(row["step_number"], row["wait_us"]) for row in data["steps"]],
                         [(1, None), (2, 0), (3, 0), (2, 0), (3, 0), (4, None)])
        self.assertNotIn("made the others wait", self.headline(folder))

    def test_collectives_of_different_sizes(self):
        folder = self.job(training([1], 1000), training([1], 4000, size=5))
        data = self.query(folder, 1, warning=UNKNOWN + "their sizes differ")
        self.assertEqual((column(data["ranks"], "mean_wait_us"), data["slow_ranks_without_waiting"]), ([None] * 2, []))
        self.assertRegex(self.headline(folder), "^the traces cannot tell whether a rank was late")
        uneven = self.job(training([1], 1000, name="all_to_allv"), training([1], 8000, size=5, name="all_to_allv"))
        self.assertEqual(self.query(uneven, 6)["straggler"], 1)

    def test_a_root_may_leave_before_the_others_come(self):
        folder = self.job(step(1, collective(0, 10, name="broadcast")), step(1, collective(500, 510, name="broadcast")))
        self.assertEqual(column(self.query(folder, 1)["steps"], "wait_us"), [0, 0])

    def test_groups_of_one_name(self):
        folder = self.job(*[training([1], 500, ranks="[0, 1]")] * 2, *[training([1], 6500, ranks="[2, 3]")] * 2)
        data = self.query(folder, 6)
        self.assertEqual(([column(row["ranks"], "rank") for row in data["operations"]], data["wait_pct"]),
                         ([[0, 1], [2, 3]], 0))

    def test_gloo_does_not_name_its_groups(self):
        ranks = [step(1, event("user_annotation", "gloo:all_reduce", start, STEP - start)) for start in (0, 0, 0, 6000)]
        self.assertEqual(self.query(self.job(*ranks, pg_config=[{"pg_size": 4}] * 2), 6)["straggler"], 3)
        divided = self.job(*ranks, pg_config=[{"pg_size": 4}, {"pg_size": 2}])
        self.assertIsNone(self.query(divided, 6, warning="do not name their group")["straggler"])

    def test_the_cycles_of_a_rank_are_one_trace(self):
        folder = self.job(training([1, 2]), training([1, 2]))
        for rank in (0, 1):
            later = [{**entry, "ts": entry["ts"] - STEP} for entry in training([6, 7])]
            (folder / f"-{rank}.json").write_text(text_of(rank, 2, later)[:-1] + f', "baseTimeNanoseconds": {STEP}000}}')
        self.assertEqual(self.query(folder, 0), "1")
        self.assertEqual([(row["iteration"], row["start_us"]) for row in self.query(folder, 1, "--id", 1)["steps"]],
                         [(1, STEP), (2, 2 * STEP), (3, 6 * STEP), (4, 7 * STEP)])
        self.assert_has(self.query(folder, 5)["ranks"][0], span_us=4 * STEP, idle_us=0)
        self.assertRegex(self.headline(folder), "computation took 95%")
        self.assertEqual(run([RANKMESH, "merge", folder, "-o", folder / "all"]).returncode, 0)
        starts = [entry["ts"] for entry in json.loads((folder / "all").read_text())["traceEvents"] if entry["name"] == "gemm"]
        self.assertEqual(starts, [STEP, 2 * STEP, 6 * STEP, 7 * STEP] * 2)

        again = [{**entry, "ts": entry["ts"] + 100 * STEP} for entry in training([1, 2])]
        (folder / "another run.json").write_text(text_of(0, 2, again))
        self.refused("duplicate rank 0", folder, 1)

    def test_names_that_are_not_escaped(self):
        folder = self.folder()
        good = text_of(0, 1, step(1, kernel("a\"\\", 0, 1), *[kernel("é", 1, 2)] * 3000, kernel("NAME", 2, 9))).encode()
        for name in (rb"C:\Users\train.py", b'say "hi" twice', b"two\nlines", b"\xff\xfe", rb"\ud800"):
            (folder / "0.json").write_bytes(good.replace(b"NAME", name))
            self.assertEqual(self.query(folder, 5, warning="not escaped")["ranks"][0]["computation_us"], 9)
            self.assertEqual(run([RANKMESH, "merge", folder, "-o", folder / "all"]).returncode, 0)
            self.assertLessEqual({"a\"\\", "é", name.decode(errors="replace")},
                                 set(column(json.loads((folder / "all").read_bytes())["traceEvents"], "name")))

    def test_the_devices_of_other_makers(self):
        folder = self.job(step(1, kernel("void rcclGenericKernel<1>(args)", 0, 7000), kernel("gemm", 7000, 9000, "mtia_ccp_events")))
        self.assert_has(self.query(folder, 5)["ranks"][0], communication_us=7000, computation_us=2000)
        strange = self.job(step(1, kernel("gemm", 0, 5), kernel("gemm", 5, 9, "abacus", correlation=1)))
        self.query(strange, 5, warning='unknown category "abacus"')

    def test_a_step_by_its_number(self):
        folder = self.job(*[training([551, 552, 553])] * 2)
        self.assertEqual(column(self.query(folder, 5, "--step-number", 552)["steps"], "iteration"), [2, 2])
        self.refused("no step numbered 2 .* steps up to 3, numbered 551 to 553", folder, 1, "--step-number", 2)


if __name__ == "__main__":
    unittest.main()
