"""Each kind of query finds the cause that is planted in a real run. See tests/trace/planted.cpp."""

import unittest

from recorded import MILLISECOND, QueryCase, column, events, recorded, site


def by_topic(data):
    return {advice["topic"]: advice["evidence"] for advice in data["advice"]}


def ends(link):
    return link["source"], link["destination"]


class SlowRank(QueryCase):
    def test_cluster_scene(self):
        self.assertEqual(self.query(recorded("slow_rank", 4), "cluster_scene"), "1")

    def test_step_trace_sees_through_the_waiting(self):
        data = self.query(recorded("slow_rank", 4), "step_trace")
        self.assert_has(data, slow_ranks=[], slow_ranks_without_waiting=[2])
        self.assertEqual([(step["rank"], step["iteration"]) for step in data["steps"]],
                         [(rank, iteration) for rank in range(4) for iteration in (1, 2, 3, 4)])
        first, second = data["steps"][8:10]
        self.assertIsNone(first["interval_us"])
        self.assertAlmostEqual(second["interval_us"], second["start_us"] - first["end_us"], places=2)
        self.assertTrue(260 * MILLISECOND <= second["forward_to_backward_us"] <= second["duration_us"])

    def test_cluster_communication_names_it(self):
        for how in ("auto", "tcp", "threads"):
            data = self.query(recorded("slow_rank", 4, how), "cluster_communication")
            reductions = [row for row in data["operations"] if row["name"] == "allreduce"]
            self.assertEqual([data["straggler"], *column(reductions, "straggler")], [2] * 5)
            for part in reductions[1]["ranks"]:
                self.assertEqual(part["wait_us"] > 50 * MILLISECOND, part["rank"] != 2)
                self.assertAlmostEqual(part["wait_us"] + part["transit_us"], part["elapsed_us"], places=2)
                self.assertGreaterEqual(part["bytes"], 4096)

    def test_one_rank_in_one_step(self):
        data = self.query(recorded("slow_rank", 4), 6, "--id", 1, "--iteration-id", 3)
        (operation,) = data["operations"]
        self.assert_has(operation, name="allreduce", sequence=3, straggler=2)
        self.assertEqual(column(operation["ranks"], "rank"), [1])

    def test_a_limit_shortens_lists_but_not_totals(self):
        whole, cut = (self.envelope(recorded("slow_rank", 4), 6, "--limit", limit) for limit in (0, 2))
        self.assertEqual((len(whole["data"]["operations"]), len(cut["data"]["operations"])), (5, 2))
        self.assertEqual(cut["data"]["totals"], whole["data"]["totals"])
        self.assertRegex(cut["info"], "only 2 operations")

    def test_the_critical_path_of_one_step(self):
        data = self.query(recorded("slow_rank", 4), 9, "--iteration-id", 2)
        self.assert_has(max(data["path"]["ranks"], key=lambda row: row["time_us"]), rank=2, mostly_in="solve")
        self.assertEqual(column(data["operations"], "sequence"), [2])

    def test_parallel_tuning_for_data_parallelism(self):
        data = self.query(recorded("slow_rank", 4), "parallel_tuning")
        self.assertEqual((data["mode"], list(by_topic(data))), ("data", ["unoverlapped_communication"]))


class StarvedLoader(QueryCase):
    def test_data_preparation(self):
        data = self.query(recorded("starved_loader", 4), "data_preparation", "--model-id", 7)
        self.assert_has(data, empty_queue_steps=[{"rank": 1, "iteration": 3}], mean_queue_size=3.75)
        longest = max(data["steps"], key=lambda step: step["wait_us"])
        self.assert_has(longest, rank=1, iteration=3, queue_size=0)
        self.assertGreaterEqual(longest["wait_us"], 600 * MILLISECOND)

    def test_another_model_is_pointed_out(self):
        self.assertIsNone(self.query(recorded("starved_loader", 4), 3, warning="no steps of model 0: model 7 has"))

    def test_parallel_tuning_sees_the_gaps(self):
        evidence = by_topic(self.query(recorded("starved_loader", 4), 4, "--id", 1))["idle"]
        self.assertGreaterEqual(evidence["time_us"], 900 * MILLISECOND)
        self.assert_has(evidence, ranks=[1], threshold_pct=30)

    def test_the_finding(self):
        findings, _ = self.report(recorded("starved_loader", 4))
        self.assertRegex(findings[0], r"^rank 1 made the others wait \d+% of the run, mostly in `data_loading`$")


class ChainOfWaits(QueryCase):
    def test_the_critical_path_crosses_every_rank(self):
        data = self.query(recorded("chain", 4), "cluster_communication_critical_path")
        legs = data["path"]["legs"]
        self.assertEqual([(leg["rank"], leg["mostly_in"]) for leg in legs[-4:]],
                         [(0, "read mesh"), (1, "refine"), (2, "refine"), (3, "write mesh")])
        self.assertEqual(column(legs[1:], "start_us"), column(legs[:-1], "end_us"))
        self.assertEqual([ends(leg["after"]) for leg in legs[-3:]], [(0, 1), (1, 2), (2, 3)])
        self.assertEqual(sorted(column(data["operations"][:3], "straggler")), [0, 1, 2])

    def test_the_finding_names_the_head_of_the_chain(self):
        self.assertRegex(self.report(recorded("chain", 4))[0][0], r"^rank 0 made .* mostly in `read mesh`$")

    def test_parallel_tuning_for_a_pipeline(self):
        data = self.query(recorded("chain", 4), 4)
        self.assertEqual((data["mode"], by_topic(data)["receive"]["ranks"]), ("pipeline", [1, 2, 3]))
        stages = by_topic(data)["stage_balance"]["stages"]
        self.assertEqual([stage["rank"] for stage in stages if stage["deviation_pct"] > 50], [0])

    def test_a_long_task_holds_up_a_farm(self):
        self.assertRegex(self.report(recorded("farm", 4))[0][0], r"^rank [123] made .* mostly in `task`$")


class SlowLink(QueryCase):
    def test_communication_matrix(self):
        data = self.query(recorded("all_pairs", 4, "throttled"), "communication_matrix")
        self.assertEqual([(*ends(link), link["bytes"], link["transport"]) for link in data["links"]],
                         [(one, other, 1 << 20, "throttled") for one in range(4) for other in range(4) if one != other])
        slowest = min(data["slow_links"], key=lambda link: link["bytes_per_second"])
        self.assertEqual(ends(slowest), (1, 2))
        self.assertLess(slowest["bytes_per_second"], 1.2e6)

    def test_it_weighs_most_on_the_critical_path(self):
        data = self.query(recorded("all_pairs", 4, "throttled"), "communication_matrix_critical_path")
        self.assertEqual(len(data["operations"]), 5)
        # The barrier in which the others waited for it may have lasted a little longer.
        self.assertIn((1, 2), [ends(row) for row in data["operations"][:2] if row["name"] == "message"])
        self.assertEqual(ends(max(data["links"], key=lambda link: link["time_us"] or 0)), (1, 2))

    def test_the_finding(self):
        findings, _ = self.report(recorded("all_pairs", 4, "throttled"))
        self.assertRegex(findings[0], "^the link from rank 1 to rank 2 is slow")


class Headlines(QueryCase):
    def test_each_planted_cause_is_named(self):
        for job, cause in [("slow_rank", "rank 2 made the others wait"),
                           ("late_voter", "rank 1 made the others wait"),
                           ("slow_input", r"the ranks waited for their input data [6-9]\d% of the run"),
                           ("crowded", r"the ranks were ready to run but had no core for \d+% of the run: there are too"),
                           ("balanced", "no rank held the others up: computation took .* mostly in `solve`")]:
            self.assertRegex(self.report(recorded(job, 4))[0][0], f"^{cause}")

    def test_a_good_link_is_not_called_slow(self):
        for how in ("shm", "tcp"):
            self.assertNotIn("link", "".join(self.report(recorded("unattended", 3, how))[0]))


class Others(QueryCase):
    def test_agreements_are_numbered_apart_from_other_collectives(self):
        folder = recorded("late_voter", 4)
        operations = self.query(folder, "cluster_communication")["operations"]
        self.assertEqual([(row["name"], row["sequence"], len(row["ranks"])) for row in operations],
                         [("allgather", 1, 4), *(("agree", number, 4) for number in (1, 2, 3, 4)), ("shrink", 5, 4)])
        self.assertEqual(column(operations[1:5], "straggler"), [1] * 4)
        self.assertEqual({event["args"]["site"] for event in events(folder, 0, cat="collective", name="agree")},
                         {site("vote")})

    def test_parallel_data_tells_overlap_from_waiting(self):
        early, late = self.query(recorded("overlap", 2), "parallel_data")["ranks"]
        self.assertGreaterEqual(early["communication_us"] - early["unoverlapped_communication_us"], 500 * MILLISECOND)
        self.assertGreater(early["unoverlapped_communication_us"], 100 * MILLISECOND)
        self.assertGreaterEqual(late["computation_us"], 1000 * MILLISECOND)
        parts = ("computation_us", "unoverlapped_communication_us", "idle_us")
        self.assertAlmostEqual(sum(early[part] for part in parts), early["span_us"], places=2)

    def test_parallel_tuning_for_model_parallelism(self):
        self.assertIn("unoverlapped_communication", by_topic(self.query(recorded("overlap", 2), 4, "--id", 0)))

    def test_fops_analyse(self):
        data = self.query(recorded("variety", 4), "fops_analyse")
        self.assertEqual(data["total_flops"], 4 * 325e3)
        self.assertEqual(column(data["names"], "name"), [*(f"kernel {index}" for index in range(25, 6, -1)), "other"])
        self.assert_has(data["names"][-1], flops=4 * 21e3, calls=24)
        self.assertAlmostEqual(data["flops_per_second"], data["total_flops"] / data["elapsed_us"] * 1e6, places=1)

    def test_host_sys_usage(self):
        modest, hungry = self.query(recorded("hungry", 2), "host_sys_usage")["ranks"]
        self.assertGreater(hungry["peak_process_memory_bytes"], modest["peak_process_memory_bytes"] + (190 << 20))
        self.assertGreater(hungry["mean"]["process_cpu_pct"], 3 * modest["mean"]["process_cpu_pct"])
        self.assertTrue(0 < hungry["mean"]["system_cpu_pct"] <= 100)
        self.assertTrue(0 < hungry["mean"]["system_memory_bytes"] < hungry["total_memory_bytes"])
        self.assertGreaterEqual(len(hungry["samples"]), 3)

    def test_what_the_traces_lack_is_a_warning(self):
        for kind, warning in ((1, "no steps"), (2, "no floating-point"), (3, "no steps"), (7, "no messages")):
            self.assertIsNone(self.query(recorded("hungry", 2), kind, warning=warning))


if __name__ == "__main__":
    unittest.main()
