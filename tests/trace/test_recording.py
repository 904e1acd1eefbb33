"""What RANKMESH_TRACE makes real jobs write, as Python's own JSON parser reads it."""

import json
import os
import signal
import unittest

from recorded import (GOLDEN, MILLISECOND, PROBE, RANKMESH, Case, column, events, recorded, run, site, trace_of,
                      wait_until)

RANKS = range(4)


def arguments(folder, rank, **wanted):
    """Without the call sites."""
    found = column(events(folder, rank, **wanted), "args")
    return [{key: value for key, value in one.items() if key != "site"} for one in found]


def sites(folder, rank, **wanted):
    return [event["args"].get("site") for event in events(folder, rank, ph="X", **wanted)]


class Contents(Case):
    def test_each_rank_has_a_file_with_its_header(self):
        for how in ("auto", "tcp", "threads"):
            folder = recorded("variety", 4, how)
            self.assertEqual(sorted(os.listdir(folder)), [f"rank-{rank}.json" for rank in RANKS])
            headers = [trace_of(folder, rank)["rankmesh"] for rank in RANKS]
            self.assertEqual(headers, [{**headers[0], "version": 1, "rank": rank, "size": 4, "clock_offset_ns": 0}
                                       for rank in RANKS])
            for rank in RANKS:
                self.assertEqual(column(events(folder, rank, ph="i"), "name"), ["start", "end"])
                self.assertEqual(len(events(folder, rank, name="kernel 25")), 1)

    def test_a_group_has_one_number_on_all_its_ranks(self):
        folder = recorded("variety", 4)
        whole = {arguments(folder, rank, name="barrier")[0]["group"] for rank in RANKS}
        halves = [arguments(folder, rank, name="allreduce")[0] for rank in RANKS]
        self.assertEqual(halves[:2], halves[2:])
        self.assertEqual(column(halves, "size"), [2] * 4)
        self.assertEqual(len(whole), 1)
        self.assertEqual(len({0, *whole, *column(halves, "group")}), 4)

    def test_a_message_has_its_peer_size_and_transport(self):
        for how, transport in (("auto", "shm"), ("tcp", "tcp"), ("throttled", "throttled")):
            folder = recorded("variety", 4, how)
            message = {"group": 0, "tag": 3, "transport": transport, "bytes": 8}
            self.assertIn({**message, "peer": 2}, arguments(folder, 1, name="send"))
            self.assertIn({**message, "peer": 0}, arguments(folder, 1, name="recv"))
            self.assertIn({**message, "tag": 99, "peer": 0, "bytes": 0, "failed": True},
                          arguments(folder, 1, name="recv"))

    def test_each_call_has_its_site(self):
        for how in ("auto", "tcp", "threads"):
            folder = recorded("variety", 4, how)
            self.assertEqual(sites(folder, 1, name="barrier"), [site("reversed")])
            self.assertEqual(sites(folder, 1, name="recv")[0], site("recv_for"))
            self.assertNotIn(None, sites(folder, 1, cat="collective"))
            for message in column(events(folder, 1, cat="message"), "args"):
                self.assertEqual("site" in message, "sequence" not in message)
        messages = column(events(recorded("farm", 4), 1, cat="message"), "args")
        self.assertEqual({message["site"] for message in messages if "farm_call" in message}, {site("farm")})

    def test_a_collective_in_shared_memory_says_what_it_read(self):
        folder = recorded("variety", 4)
        self.assertEqual(arguments(folder, 3, name="broadcast"),
                         [{"group": 0, "sequence": 3, "size": 4, "bytes": 8000}])
        # Of a mebibyte, each peer gives a quarter to combine and a quarter of the result. With few cores to
        # share, the ranks form a chain instead, in which this one reads all from the one before it.
        sum_read = (4, 2, 2, 1 << 20) if len(os.sched_getaffinity(0)) <= 3 else (4, 0, 2, 1 << 19)
        reads = [(read["sequence"], read["peer"], read["last_peer"], read["bytes"])
                 for read in arguments(folder, 3, cat="window")]
        self.assertEqual(reads[-2:], [(3, 1, 1, 8000), sum_read])

    def test_any_name_makes_valid_json(self):
        names = column(events(recorded("variety", 4), 0, cat="region"), "name")
        self.assertEqual(names[-3:], ['"quoted\\" \n\t é \ufffd\ufffd', "n" * 1024, "on another thread"])

    def test_a_thread_without_a_rank_is_not_given_to_one_of_several(self):
        folder = recorded("variety", 4, "threads")
        self.assertEqual([events(folder, rank, name="on another thread") for rank in RANKS], [[]] * 4)

    def test_the_events_of_a_track_nest(self):
        for job, how in (("variety", "tcp"), ("slow_rank", "auto")):
            spans = [(event["tid"], round(event["ts"] * 1000), round(event["ts"] * 1000) + round(event["dur"] * 1000))
                     for event in events(recorded(job, 4, how), 0, ph="X")]
            self.assertEqual([(first, second) for first in spans for second in spans
                              if first[0] == second[0] and first[1] < second[1] < first[2] < second[2]], [])

    def test_farm_tasks(self):
        folder = recorded("farm", 4)
        tasks = sorted((task["index"], task["attempt"], task["outcome"])
                       for rank in RANKS for task in arguments(folder, rank, cat="task"))
        self.assertEqual(tasks, [(index, 1, "failed" if index == 5 else "done") for index in range(8)])

    def test_it_writes_no_name_that_the_manual_lacks(self):
        def vocabulary(folder, rank):
            trace = trace_of(folder, rank)
            return {*trace["rankmesh"], *((event.get("cat"), key) for event in trace["traceEvents"]
                                          for key in [*event, *event.get("args", {})])}

        known = vocabulary(GOLDEN, 0) | vocabulary(GOLDEN, 1)
        manual = (GOLDEN.parents[2] / "docs" / "reference" / "trace-format.md").read_text(encoding="utf-8")
        for job in ("variety", "slow_rank", "farm"):
            added = vocabulary(recorded(job, 4), 1) - known
            self.assertEqual([pair for pair in added if f"`{pair[1]}`" not in manual and pair[0] != "waiting"], [])

    def test_a_flood_loses_nothing_and_a_forked_child_adds_nothing(self):
        names = column(events(recorded("flood", 1), 0, cat="region"), "name")
        self.assertEqual(names, [str(index) for index in range(60_000)])


class Circumstances(Case):
    def test_the_summary_of_timers_needs_no_trace(self):
        for how in ("auto", "threads"):
            heading, solve, assemble = (line.split() for line in run([PROBE, "slow_rank", 4, how]).stdout.splitlines())
            self.assertEqual(heading, ["min", "mean", "max", "slowest", "rank", "ranks", "calls", "region"])
            self.assertEqual((solve[6:], assemble[7:]), (["2", "4", "16", "solve"], ["4", "16", "assemble"]))
            least, mean, most = (float(solve[at]) * {"ms": 1, "s": 1000}[solve[at + 1]] for at in (0, 2, 4))
            self.assertTrue(80 <= least < mean < most and mean >= 310 and most >= 1000, solve)

    def test_a_hung_rank_is_flushed_and_its_trace_survives_a_kill(self):
        folder = self.folder()
        job = self.probe("hang", 3, RANKMESH_TRACE=folder)
        victim = int(wait_until(lambda: job.out, "the rank to hang"))
        wait_until(lambda: (folder / "rank-1.json").read_text().count('"cpu"') >= 5, "five flushes")
        os.kill(victim, signal.SIGKILL)
        self.fails(job, "rank 1")
        self.assertIn('"last words"', (folder / "rank-1.json").read_text())
        self.assertNotIn('"end"', (folder / "rank-1.json").read_text())
        last = events(folder, 0, name="barrier")[-1]
        self.assertEqual((last["args"]["failed"], last["args"]["peer"]), (True, 1))
        self.assertGreater(last["dur"], 100 * MILLISECOND)

    def test_an_earlier_job_is_kept_apart(self):
        folder = self.folder() / "made" / "on demand"
        self.output(self.probe("variety", 4, RANKMESH_TRACE=folder))
        first = (folder / "rank-3.json").read_bytes()
        (folder / "rank-notes.json").write_text("mine")
        self.output(self.probe("variety", 2, RANKMESH_TRACE=f"{folder}/"))
        attic = f"before-{trace_of(folder, 0)['rankmesh']['job']}"
        self.assertEqual(sorted(os.listdir(folder)), [attic, "rank-0.json", "rank-1.json", "rank-notes.json"])
        self.assertEqual(len(os.listdir(folder / attic)), 4)
        self.assertEqual((folder / attic / "rank-3.json").read_bytes(), first)

    def test_a_folder_that_cannot_be_made_stops_the_job(self):
        file = self.folder() / "file"
        file.touch()
        for path in (file, file / "below"):
            self.fails(self.probe("variety", 2, RANKMESH_TRACE=path), f"{path}.* for RANKMESH_TRACE: Not a directory")

    def test_the_job_outlives_a_full_disk(self):
        folder = self.folder()
        job = self.start(["prlimit", "--fsize=1000000", PROBE, "flood", 1, "tcp"], {"RANKMESH_TRACE": folder})
        self.fails(job, "cannot write .*rank-0.json.*File too large; the job goes on", status=0)
        self.assertGreater(len(json.loads((folder / "rank-0.json").read_text())["traceEvents"]), 1000)

    def test_the_variable_may_reach_only_some_ranks(self):
        folder = self.folder()
        script = f'[ "$RANK" = 1 ] && export RANKMESH_TRACE={folder}; exec {PROBE} variety'
        self.output(self.start([RANKMESH, "run", "-n", 2, "sh", "-c", script]))
        self.assertEqual(os.listdir(folder), ["rank-1.json"])


if __name__ == "__main__":
    unittest.main()
