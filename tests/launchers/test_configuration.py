"""What a rank makes of its environment and options."""

import unittest

from harness import PROBE, RANKMESH, Case, sums, wait_until

PLAIN = {"RANK": 1, "WORLD_SIZE": 2, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 1234}
OPEN_MPI = {"OMPI_COMM_WORLD_RANK": 2, "OMPI_COMM_WORLD_SIZE": 3, "PMIX_NAMESPACE": 7}
MPICH = {"PMI_RANK": 3, "PMI_SIZE": 4, "MPI_LOCALNRANKS": 4}
BATCH = {"SLURM_PROCID": 0, "SLURM_NTASKS": 5, "SLURM_JOB_ID": 9}
SRUN = {**BATCH, "SLURM_PROCID": 4, "SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 5, "SLURM_STEP_NODELIST": "node1"}
TORCHRUN = {**PLAIN, "LOCAL_WORLD_SIZE": 2, "TORCHELASTIC_RUN_ID": "none", "TORCHELASTIC_USE_AGENT_STORE": "True"}

# Launchers that are only imitated: the variable for the rank, those of a job of two on one host, and what changes when
# its ranks are on two hosts.
IMITATED = {
    "Intel MPI": ("PMI_RANK", {"PMI_SIZE": 2, "MPI_LOCALNRANKS": 2}, {"MPI_LOCALNRANKS": 1}),
    "MVAPICH2": ("MV2_COMM_WORLD_RANK", {"MV2_COMM_WORLD_SIZE": 2, "MV2_COMM_WORLD_LOCAL_SIZE": 2, "PMI_ID": 0},
                 {"MV2_COMM_WORLD_LOCAL_SIZE": 1}),
    "MVAPICH 3": ("MVP_COMM_WORLD_RANK", {"MVP_COMM_WORLD_SIZE": 2, "MVP_COMM_WORLD_LOCAL_SIZE": 2},
                  {"MVP_COMM_WORLD_LOCAL_SIZE": 1}),
    "Flux": ("FLUX_TASK_RANK", {"FLUX_JOB_SIZE": 2, "FLUX_JOB_NNODES": 1, "PMI_RANK": 0, "PMI_SIZE": 2},
             {"FLUX_JOB_NNODES": 2}),
    "jsrun": ("JSM_NAMESPACE_RANK", {"JSM_NAMESPACE_SIZE": 2, "JSM_NAMESPACE_LOCAL_SIZE": 2, "PMIX_RANK": 0},
              {"JSM_NAMESPACE_LOCAL_SIZE": 1}),
    "PALS with PMI": ("PALS_RANKID", {"PMI_SIZE": 2, "PALS_LOCAL_SIZE": 2, "PMI_RANK": 0}, {"PALS_LOCAL_SIZE": 1}),
    "PALS with PMIx": ("PALS_RANKID", {"WORLD_SIZE": 2, "PALS_LOCAL_SIZE": 2, "PMIX_RANK": 0}, {"PALS_LOCAL_SIZE": 1}),
}
# Those that give no size: the variable for the rank, and its value for rank 0.
SIZELESS = {"PALS_RANKID": 0, "ALPS_APP_PE": 0, "PMIX_RANK": 0, "LSF_PM_TASKID": 1}


class Launchers(Case):
    def test_a_job_forms_or_says_what_to_set(self):
        for name, (rank, job, spanning) in IMITATED.items():
            def start(**more):
                return [self.probe(**{**job, rank: number, **more}) for number in range(2)]

            with self.subTest(name):
                self.assertEqual(self.output(*start()), sums(2))
                for process in start(**spanning):
                    self.fails(process, "spans hosts.*RANKMESH_TRANSPORT=mpi.*MASTER_ADDR")
                self.assertEqual(self.output(*start(**spanning, MASTER_ADDR=f"127.0.0.1:{self.port()}")), sums(2))

    def test_a_launcher_that_gives_no_size(self):
        for rank, first in SIZELESS.items():
            with self.subTest(rank):
                self.fails(self.probe(**{rank: first + 1}), f"has set {rank} .*set WORLD_SIZE")
                self.fails(self.probe(**{rank: first + 1}, WORLD_SIZE=1), f"{rank}.*WORLD_SIZE, which is 1")
                self.fails(self.probe(**{rank: first}, WORLD_SIZE=2), "may span hosts.*MASTER_ADDR")
                job = {"WORLD_SIZE": 2, "MASTER_ADDR": f"127.0.0.1:{self.port()}"}
                self.assertEqual(self.output(*[self.probe(**{rank: first + n}, **job) for n in range(2)]), sums(2))
                alone = self.probe(**{rank: first})
                self.assertEqual(self.output(alone), sums(1))
                self.assertRegex(alone.err, "job of one rank.*set WORLD_SIZE")
        self.fails(self.probe(PALS_RANKID=0, PALS_LOCAL_SIZE=2), "set WORLD_SIZE")
        self.fails(self.probe(PALS_RANKID=0, PALS_LOCAL_SIZE=2, WORLD_SIZE=1), "WORLD_SIZE.*at least PALS_LOCAL_SIZE")

    def test_the_mpi_transport_needs_no_size(self):
        port = {"PMI_ID": 0, "PMI_PORT": "node1:1"}
        self.fails(self.probe("with-mpi", **port, MPI_LOCALNRANKS=2), '"mpi" finds no other rank')
        self.assertEqual(self.output(self.probe("with-mpi", **port, MPI_LOCALNRANKS=1)),
                         [*sums(1), "started by itself"])

    def test_a_guess_of_one_host_is_soon_logged(self):
        early = self.probe(PMI_RANK=1, PMI_SIZE=2)
        wait_until(lambda: "if the job spans hosts, give every rank MASTER_ADDR" in early.err, "the warning")
        self.assertEqual(self.output(early, self.probe(PMI_RANK=0, PMI_SIZE=2)), sums(2))

    def test_what_hides_a_larger_job_is_warned_of(self):
        alone = {"RANK": 0, "WORLD_SIZE": 1}
        for variables, warning in [
            ({**OPEN_MPI, **alone}, r"\(Open MPI\) has made this process rank 2 of 3, but RANK wins .* rank 0 of 1"),
            ({**SRUN, **alone, "RANKMESH_JOB": 1}, "srun has made this process rank 4 of 5, but RANK wins"),
            ({"PMIX_RANK": 1, **alone}, "rank 1 of at least 2, but RANK wins"),
            ({**MPICH, **PLAIN, "WORLD_SIZE": 4}, "rank 3 of 4, but RANK wins and makes it rank 1 of 4"),
            ({**SRUN, "OMPI_COMM_WORLD_RANK": 0, "OMPI_COMM_WORLD_SIZE": 1}, "rank 4 of 5, but mpirun .* wins"),
            ({**SRUN, **PLAIN, "RANK": 4, "WORLD_SIZE": 5}, "^$"),
            ({**SRUN, **TORCHRUN, "WORLD_SIZE": 10}, "^$"),
            ({**BATCH, **alone}, "^$"),
            ({**MPICH, "PMI_RANK": "junk", "PMI_SIZE": "junk", "MPI_LOCALNRANKS": "junk", **alone}, "^$"),
        ]:
            with self.subTest(variables):
                info = self.start([RANKMESH, "info"], variables)
                self.output(info)
                self.assertRegex(info.err, warning)

    def test_the_ancestors_show_which_launcher_is_inside(self):
        outer = {"OMPI_COMM_WORLD_RANK": 0, "OMPI_COMM_WORLD_SIZE": 1, "PMIX_NAMESPACE": 7}
        flux = f"FLUX_JOB_ID=$$ FLUX_JOB_SIZE=2 FLUX_JOB_NNODES=1 {PROBE}"
        job = self.start(["sh", "-c", f"FLUX_TASK_RANK=0 {flux} & FLUX_TASK_RANK=1 {flux}; wait"], outer)
        self.assertEqual(self.output(job), sums(2))
        # A wrapper that copies the rank into another launcher's variables is no launcher.
        copy = f"PMI_RANK=$OMPI_COMM_WORLD_RANK SLURM_PROCID=$OMPI_COMM_WORLD_RANK {RANKMESH} info; true"
        self.assertIn("rank:         2 of 3", self.output(self.start(["sh", "-c", copy], {**SRUN, **OPEN_MPI})))


class Configuration(Case):
    def info(self, variables):
        rows = (line.split(":", 1) for line in self.output(self.start([RANKMESH, "info"], variables)))
        return {label: value.strip() for label, value in rows}

    def test_alone_is_a_job_of_one_rank(self):
        for variables in ({}, BATCH, {"WORLD_SIZE": 1}, {"RANK": 0, "WORLD_SIZE": 1}, {"RANKMESH_TRANSPORT": "tcp"}):
            self.assertEqual(self.output(self.probe(**variables)), sums(1))

    def test_the_innermost_launcher_counts(self):
        for variables, launcher, rank in [
            (BATCH, "none", "0 of 1"),
            ({**SRUN, "SLURM_STEP_ID": 4294967290}, "none", "0 of 1"),
            ({**SRUN, **BATCH, "SLURM_GTIDS": 0, "SLURM_STEP_NUM_NODES": 1}, "none", "0 of 1"),
            (SRUN, "srun", "4 of 5"),
            ({**SRUN, "PMIX_RANK": 4, "PALS_RANKID": 4, "ALPS_APP_PE": 4}, "srun", "4 of 5"),
            ({**SRUN, "FLUX_TASK_RANK": 1, "FLUX_JOB_SIZE": 2, "FLUX_JOB_NNODES": 1}, "flux run", "1 of 2"),
            ({**OPEN_MPI, "PMIX_RANK": 2, "LSF_PM_TASKID": 9}, "mpirun (Open MPI)", "2 of 3"),
            ({**SRUN, "WORLD_SIZE": 5}, "srun", "4 of 5"),
            ({**SRUN, "PMI_RANK": 4, "PMI_SIZE": 5}, "srun", "4 of 5"),
            ({**SRUN, **MPICH}, "mpirun (MPICH)", "3 of 4"),
            ({**SRUN, **OPEN_MPI}, "mpirun (Open MPI)", "2 of 3"),
            ({**SRUN, **OPEN_MPI, **MPICH, **PLAIN}, "by hand", "1 of 2"),
            ({**SRUN, **TORCHRUN}, "torchrun", "1 of 2"),
            ({**PLAIN, "RANK": " 1\r", "MASTER_ADDR": "127.0.0.1\r"}, "by hand", "1 of 2"),
        ]:
            with self.subTest(variables):
                info = self.info(variables)
                self.assertEqual((info["launcher"], info["rank"]), (launcher, rank))

    def test_jobs_on_one_host_have_sockets_of_their_own(self):
        flux = {"FLUX_TASK_RANK": 0, "FLUX_JOB_SIZE": 2, "FLUX_JOB_NNODES": 1, "FLUX_JOB_ID": "f1", "FLUX_URI": "a"}
        jobs = [flux, {**flux, "FLUX_JOB_ID": "f2"}, {**flux, "FLUX_URI": "b"},
                OPEN_MPI, {**OPEN_MPI, "PMIX_NAMESPACE": 8}, MPICH, SRUN, {**SRUN, "SLURM_STEP_ID": 1},
                {**SRUN, "SLURM_JOB_ID": 10}, TORCHRUN, {**TORCHRUN, "MASTER_PORT": 1235}]
        places = {self.info({"MASTER_ADDR": "lingering", "OMPI_COMM_WORLD_LOCAL_SIZE": 3, **job})["rendezvous"]
                  for job in jobs}
        self.assertEqual(len(places), len(jobs))
        for place in places:
            self.assertRegex(place, "^the Unix socket")

    def test_node_lists(self):
        for nodes, place in [("a,b", "a port"), ("gpu[08-11,14]", "gpu08 port"), ("n[3,5],m", "n3 port"),
                             ("r[1-2]n[01-04]-ib", "r1n01-ib port"), ("login,n[1-2]", "login port"),
                             ("n[7]", "the Unix socket"), ("my-node.lab", "the Unix socket")]:
            with self.subTest(nodes):
                self.assertRegex(self.info({**SRUN, "SLURM_STEP_NODELIST": nodes})["rendezvous"], "^" + place)

    def test_forms_of_address(self):
        for address, port, place in [("node1:77", "", "node1 port 77 "), ("[::1]:77", "", "::1 port 77 "),
                                     ("::1", 78, "::1 port 78 "), ("[::1]", 78, "::1 port 78 "),
                                     ("node1:77", 77, "node1 port 77 ")]:
            with self.subTest(address):
                self.assertIn(place, self.info({**PLAIN, "MASTER_ADDR": address, "MASTER_PORT": port})["rendezvous"])

    def test_a_bad_or_missing_variable_is_named(self):
        cases = [(PLAIN, name, value) for name, values in {
            "RANK": ["", "one", "-1", "2", "1.0", "99999999999"],
            "WORLD_SIZE": ["0", "2 ranks"],
            "MASTER_ADDR": ["", ":80", "a:", "a:b", "a:70000", "[::1", "[::1]80", "tcp://a:1", "127.0.0.1:99"],
            "MASTER_PORT": ["", "0", "65536", "http"],
            "RANKMESH_RENDEZVOUS": ["zmq://a:1", "tcp://", "tcp://a", "file://", "a:1"],
            "RANKMESH_TRANSPORT": ["pigeon"],
            "RANKMESH_IFNAME": ["nonesuch0"],
            "RANKMESH_TOKEN": ["x" * 2000],
            "RANKMESH_STARTUP_TIMEOUT": ["soon"],
        }.items() for value in values]
        cases += [({**PLAIN, "RANK": 0}, "WORLD_SIZE", ""), (OPEN_MPI, "OMPI_COMM_WORLD_SIZE", ""),
                  (OPEN_MPI, "OMPI_COMM_WORLD_RANK", 3), (MPICH, "PMI_SIZE", "x"), (SRUN, "SLURM_PROCID", 5),
                  ({"RANKMESH_RENDEZVOUS": "tcp://127.0.0.1:1"}, "RANK", "")]
        cases += [(SRUN, "SLURM_STEP_NODELIST", nodes) for nodes in ("", "n[1-", "n[]", "n[a]", "n]", ",n")]
        for variables, name, value in cases:
            with self.subTest(name=name, value=value):
                self.fails(self.start([RANKMESH, "info"], {**variables, name: value}), rf"\b{name}\b", status=2)

    def test_a_bad_option_is_named(self):
        self.fails(self.probe("sum", "rank", -1, "size", 2), "invalid argument.*RunOptions::rank")
        self.fails(self.probe("sum", "rank", 2, "size", 2), "RunOptions::rank.*RunOptions::size")
        self.fails(self.probe("sum", "rank", 0, "size", 0), "RunOptions::size")
        self.fails(self.probe("sum", "rendezvous", "udp://a:1"), "RunOptions::rendezvous")
        self.fails(self.probe("sum", "ring_bites", "1"), "unknown transport option")

    def test_the_option_outranks_the_variable(self):
        for action, size in (("sum", 1), ("local", 2)):
            self.fails(self.probe(action, RANKMESH_TRANSPORT="pigeon"), '"pigeon" in RANKMESH_TRANSPORT; known are')
            self.assertEqual(self.output(self.probe(action, "transport", "tcp", RANKMESH_TRANSPORT="pigeon")),
                             sums(size))

    def test_auto_picks_mpi_only_across_hosts(self):
        for spanning in ({**OPEN_MPI, "OMPI_COMM_WORLD_LOCAL_SIZE": 2}, {**MPICH, "MPI_LOCALNRANKS": 2}):
            self.fails(self.probe(**spanning), "spans hosts.*rankmesh::mpi.*MASTER_ADDR")
            self.fails(self.probe("with-mpi", "transport", "tcp", **spanning), "spans hosts")
            # The stand-in is picked, and is found out, since it makes a job of one.
            self.fails(self.probe("with-mpi", **spanning), '"mpi" finds no other rank')
        ranks = [self.probe("with-mpi", PMI_RANK=rank, PMI_SIZE=2, MPI_LOCALNRANKS=2) for rank in range(2)]
        self.assertEqual(self.output(*ranks), sums(2))
        self.assertEqual(self.output(self.probe("with-mpi", RANKMESH_TRANSPORT="mpi")), [*sums(1), "started by itself"])

    def test_info_lists_what_it_has_and_hides_the_token(self):
        lines = self.output(self.start([RANKMESH, "info"], {"RANKMESH_TOKEN": "sesame"}))
        for row in ("transports: +auto, shm, tcp", "adapters: +(none|mpi|ucx)", "interface: +lo ", "token: +set"):
            self.assertRegex("\n".join(lines), row)
        self.assertNotIn("sesame", "".join(lines))


unittest.main()
