"""Ranks on two hosts find each other through the PMI or PMIx server of a real mpirun, with nothing set."""

import os
import unittest

from harness import PROBE, RANKMESH, Case, Host, need_namespaces, need_programs, sums

MPIRUN = os.environ["MPIRUN"]
# The first has the components pmix and tls. The second has pmix, and also uses the MPI that MPIRUN belongs to.
FULL_PROBE = os.environ["FULL_PROBE"]
MPI_PROBE = os.environ["MPI_PROBE"]
IS_MPICH = "mpich" in MPIRUN

need_programs(MPIRUN)
need_namespaces()

SETTINGS = {"OMPI_ALLOW_RUN_AS_ROOT": 1, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1, "OMPI_MCA_rtc": "^hwloc",
            "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "tcp,self", "OMPI_MCA_btl_tcp_if_include": "wire",
            # Over UCX's TCP, MPICH 4 now and then hangs in MPI_Finalize, in any program.
            "UCX_TLS": "sysv,self"}


class Exchanges(Case):
    def setUp(self):
        self.first, second = (Host(self, name, "10.1.0.1 node1\n10.1.0.2 node2\n") for name in ("node1", "node2"))
        # The first of rank 0's addresses leads nowhere from the other host.
        self.first.ip("link add dead type veth peer name end")
        self.first.ip("address add 172.17.0.1/16 dev dead")
        self.first.ip("link set dead up")
        self.first.link(second, "wire", "10.1.0.1/24", "10.1.0.2/24")
        self.shell = self.folder() / "remote-shell"
        self.shell.write_text(f'#!/bin/sh\nshift\nexec {" ".join(second.enter)} sh -c "$*"\n')
        self.shell.chmod(0o755)

    def mpirun(self, *program, **variables):
        hosts = (["-launcher", "rsh", "-launcher-exec", self.shell, "-hosts"] if IS_MPICH
                 else ["--bind-to", "none", "--host"])
        settings = [f"{name}={value}" for name, value in variables.items()]
        return self.first.start([MPIRUN, *hosts, "node1:2,node2:2", "-n", 4, "env", *settings, *program], **SETTINGS,
                                OMPI_MCA_plm_rsh_agent=self.shell, PRTE_MCA_plm_ssh_agent=self.shell)

    def test_nothing_is_set(self):
        job = self.mpirun(PROBE if IS_MPICH else FULL_PROBE, "twice")
        self.assertEqual(self.output(job), sorted(2 * sums(4, here=2)))
        self.assertNotIn("WARN", job.err)

    def test_many_jobs_in_turn(self):
        job = self.mpirun(PROBE if IS_MPICH else FULL_PROBE, "many")
        self.assertEqual(self.output(job), sorted(20 * sums(4, here=2)))

    def test_the_launcher_brings_a_token_for_tls(self):
        self.assertEqual(self.output(self.mpirun(FULL_PROBE, RANKMESH_TRANSPORT="tls")), sums(4, here=2))

    def test_mpi_starts_before_or_after(self):
        for when in ("before", "after"):
            with self.subTest(when):
                self.assertEqual(self.output(self.mpirun(MPI_PROBE, PROBE_MPI=when)),
                                 4 * ["MPI counts 4"] + sums(4, here=2))

    def test_a_rank_that_does_not_come_is_not_awaited_for_ever(self):
        script = f'[ "${{PMI_RANK:-$PMIX_RANK}}" = 3 ] && exec sleep 3; exec {FULL_PROBE}'
        job = self.mpirun("sh", "-c", script, RANKMESH_STARTUP_TIMEOUT="500ms")
        self.assertNotEqual(job.wait(), 0)
        self.assertIn("start-up timed out; not every rank has come to the launcher's PMI", job.err)

    def test_an_address_wins_and_brings_no_token(self):
        job = self.mpirun(FULL_PROBE, MASTER_ADDR="node1:5000")
        self.assertEqual(self.output(job), sums(4, here=2))
        self.assertEqual(job.err.count("this job spans hosts and has no token"), 1, job.err)

    @unittest.skipUnless(IS_MPICH, "the command has no PMIx")
    def test_info_leaves_the_server_alone(self):
        lines = self.output(self.mpirun("sh", "-c", f"{RANKMESH} info && {PROBE}"))
        self.assertEqual(sum("the launcher's PMI server" in line for line in lines), 4, lines)

    @unittest.skipIf(IS_MPICH, "PMI needs no component")
    def test_without_the_component_the_error_names_it(self):
        lines = self.output(self.mpirun("sh", "-c", f"{PROBE} 2>&1; true"))
        self.assertEqual(sum("this job spans hosts" in line and "rankmesh::pmix" in line for line in lines), 4, lines)

    @unittest.skipIf(IS_MPICH, "PMI always gives the size")
    def test_pmix_gives_the_size(self):
        script = f'unset OMPI_COMM_WORLD_RANK OMPI_COMM_WORLD_SIZE; exec {FULL_PROBE}'
        self.assertEqual(self.output(self.mpirun("sh", "-c", script)), sums(4, here=2))


unittest.main()
