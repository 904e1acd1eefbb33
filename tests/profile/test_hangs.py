"""The report on real jobs that hang, time out or are killed."""

import json
import os
import re
import signal
import unittest

from recorded import PROBE, RANKMESH, QueryCase, column, events, recorded, site, wait_until

UNFINISHED = "the job did not finish: "
CYCLE = "the waits form a cycle, in which rank 0 waited for rank 1, which waited for rank 0"
# A timeout that might yet end a wait keeps the ranks from failing with a deadlock.
UNDETECTED = {"RANKMESH_TIMEOUT": "10min"}


def children_of(pid):
    with open(f"/proc/{pid}/task/{pid}/children", encoding="ascii") as children:
        return [int(child) for child in children.read().split()]


class Hangs(QueryCase):
    def setUp(self):
        self.traces = self.folder()

    def launch(self, job, ranks, **variables):
        return self.start([RANKMESH, "run", "-n", ranks, PROBE, job], {"RANKMESH_TRACE": self.traces, **variables})

    def text_of(self, rank):
        path = self.traces / f"rank-{rank}.json"
        return path.read_text() if path.exists() else ""

    def await_waits(self, ranks, call=""):
        """Until each rank has been in a recorded wait for some flushes."""
        opening = f'"b","cat":"waiting","name":"{call}'
        for rank in ranks:
            wait_until(lambda: self.text_of(rank).partition(opening)[2].count('"cpu"') >= 3, f"rank {rank} to wait")

    def findings(self):
        """With T for each time."""
        return [re.sub(r"\b[\d.]+ s\b", "T", line) for line in self.report(self.traces)[0]]

    def test_a_deadlock_that_was_found(self):
        self.fails(self.launch("ring", 2), "deadlock")
        self.assertEqual(self.findings()[:3], [
            f"deadlock: {CYCLE}",
            f"rank 0 waited T for rank 1 in `recv from rank 1, tag 5 at {site('ring')}`",
            f"rank 1 waited T for rank 0 in `recv from rank 0, tag 5 at {site('ring')}`"])
        self.assertIn(f"<h1>deadlock: {CYCLE}</h1>", self.report(self.traces)[1].read_text())

    def test_a_deadlock_that_was_killed(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
            self.traces = self.folder()
            job = self.launch("ring", 2, **UNDETECTED)
            self.await_waits([0, 1])
            os.kill(children_of(job.popen.pid)[-1] if number == signal.SIGKILL else job.popen.pid, number)
            job.wait()
            findings = self.findings()
            self.assertRegex(findings[0], f"^deadlock: {CYCLE}(; then rank . died)?$")
            self.assertNotIn("computation", "".join(findings))

    def test_an_unfinished_wait_is_no_computation(self):
        job = self.launch("ring", 2, **UNDETECTED)
        self.await_waits([0, 1])
        job.popen.terminate()
        job.wait()
        rows = self.envelope(self.traces, "cluster_communication")["data"]["unfinished"]
        self.assert_has(rows[1], rank=1, call="recv from rank 0, tag 5", site=site("ring"), peer=0)
        for row, wait in zip(self.envelope(self.traces, "parallel_data")["data"]["ranks"], rows):
            self.assertLessEqual(row["computation_us"] + wait["elapsed_us"], row["span_us"] + 0.01)
            self.assertGreaterEqual(row["communication_us"], wait["elapsed_us"])

    def test_each_kind_of_wait_and_the_message_that_nearly_matches(self):
        self.fails(self.launch("tangle", 6), "deadlock")
        findings = self.findings()
        self.assertEqual(findings[:6], [
            f"deadlock: {CYCLE}",
            f"rank 0 waited T for rank 1 in `barrier #1 at {site('tangled barrier')}`",
            f"rank 1 waited T for rank 0 in `recv from rank 0, tag 6 at {site('wrong tag')}`",
            "but rank 1 had a message queued from rank 0 with tag 5: int32",
            f"rank 2 waited T for rank 0 in `recv from rank 0 at {site('request')}`",
            f"rank 3 waited T for rank 2 in `probe from rank 2 at {site('probe')}`"])
        self.assertRegex(findings[6], "^ranks 4, 5 waited up to T for any rank in `recv_any at ")

    def test_many_ranks_that_wait_alike(self):
        self.fails(self.launch("ring", 16), "deadlock")
        findings = self.findings()
        self.assertRegex(findings[0], "which waited for rank 5, and so on round 16 ranks$")
        self.assertRegex(findings[1], "^ranks 0-15 waited alike: rank 0 waited T for rank 1 in `recv from rank 1,")
        self.assertLess(len(findings), 5)

    def test_the_head_of_the_chain_computes_and_then_dies(self):
        for transport in ("shm", "tcp"):
            self.traces = self.folder()
            job = self.launch("hang", 6, RANKMESH_TRANSPORT=transport)
            victim = int(wait_until(lambda: job.out, "the rank to hang"))
            self.await_waits([0, 2, 3, 4, 5], "barrier #2")
            waiters = f"ranks 0, 2-5 waited up to T for rank 1 in `barrier #2 at {site('hang')}`"
            self.assertEqual(self.findings()[:3], [
                f"{UNFINISHED}ranks 0, 2-5 waited for rank 1, which was computing", waiters,
                f"rank 1 had computed for T after `barrier at {site('before the hang')}`"])
            os.kill(victim, signal.SIGKILL)
            job.wait()
            self.assertRegex(self.findings()[0], f"^{UNFINISHED}ranks 0, 2-5 waited for rank 1, which died$")

    def test_a_cycle_of_waits_that_give_up_is_no_deadlock(self):
        self.launch("retrying", 2)
        self.await_waits([0, 1])
        wait_until(lambda: self.findings()[0] == UNFINISHED + CYCLE, "both ranks to be seen waiting")

    def test_a_timeout(self):
        job = self.start([RANKMESH, "run", "-n", 2, "--grace", "200ms", PROBE, "hang"],
                         {"RANKMESH_TRACE": self.traces, "RANKMESH_TIMEOUT": "1s"})
        self.assertNotEqual(job.wait(), 0)
        findings = self.findings()
        self.assertEqual(findings[0], f"{UNFINISHED}rank 0 waited for rank 1, which was computing")
        self.assertRegex(findings[1], "^rank 0 waited T for rank 1(, until a timeout,)? in `barrier #2 at ")

    def question(self):
        job = self.launch("question", 2)
        processes = [int(word) for word in wait_until(lambda: job.out, "the ranks to start").split()]
        self.await_waits([1], "recv")
        return job, processes

    def test_a_rank_that_was_stopped_in_a_wait_is_in_no_cycle(self):
        job, (asker, answerer) = self.question()
        os.kill(answerer, signal.SIGSTOP)
        os.kill(asker, signal.SIGUSR1)
        self.await_waits([0], "recv")
        wait_until(lambda: self.findings()[0] == f"{UNFINISHED}rank 0 waited for rank 1, which was stopped", "silence")
        self.assertRegex(self.findings()[2], "^rank 1 had recorded nothing for T, and was last seen in `recv from")
        os.kill(answerer, signal.SIGKILL)
        job.wait()

    def test_a_rank_that_died_of_the_message_it_awaited_is_in_no_cycle(self):
        job, (asker, _) = self.question()
        os.kill(asker, signal.SIGUSR1)
        job.wait()
        findings = self.findings()
        self.assertEqual(findings[0], f"{UNFINISHED}rank 0 waited for rank 1, which died")
        self.assertRegex(findings[1], f"for rank 1 in `recv from rank 1 at {site('answer')}`$")

    def test_a_rank_that_threw(self):
        self.fails(self.launch("throwing", 3), "no <b>input")
        findings = self.findings()
        self.assertEqual(findings[0], f"{UNFINISHED}ranks 0, 2 waited for rank 1, which failed")
        self.assertRegex(findings[2], "^rank 1 failed with `.*no <b>input</b>`$")
        self.assertNotIn("<b>", self.report(self.traces)[1].read_text())

    def test_a_healthy_job_is_not_hung(self):
        folder = recorded("patient", 2)
        waits = events(folder, 1, cat="waiting")
        self.assertEqual(column(waits, "ph"), ["b", "e"] * (len(waits) // 2))
        self.assertNotRegex("".join(self.report(folder)[0]), "did not finish|deadlock")
        self.assertNotIn("unfinished", self.query(folder, "cluster_communication"))

    def test_corrupt_waits(self):
        for arguments in ({}, {"peer": 2}, {"any_of": ""}, {"any_of": "0-2"}, {"any_of": "1, 0"}, {"any_of": "0, x"}):
            header = {"version": 1, "rank": 0, "size": 2, "clock_uncertainty_ns": 0}
            wait = {"ph": "b", "cat": "waiting", "name": "recv", "ts": 1, "args": arguments}
            (self.traces / "rank-0.json").write_text(json.dumps({"rankmesh": header, "traceEvents": [wait]}))
            self.refused('event 1 has no valid "(peer|any_of)"', self.traces, "cluster_communication")


if __name__ == "__main__":
    unittest.main()
