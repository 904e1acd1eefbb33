"""Jobs across two hosts, which are network namespaces."""

import os
import re
import socket
import unittest

from harness import DEADLINE, PROBE, RANKMESH, Case, Host, need_namespaces, sums, wait_until

need_namespaces()
NOBODY = 65534


class Hosts(Case):
    def setUp(self):
        # As on Debian, each host resolves its own name to loopback. The first link leads to no rendezvous.
        self.first = Host(self, "node1", "127.0.1.1 node1\n")
        self.second = Host(self, "node2", "127.0.1.1 node2\n10.2.0.1 node1\n")
        self.first.link(self.second, "slow", "10.1.0.1/24", "10.1.0.2/24")
        self.first.link(self.second, "fast", "10.2.0.1/24", "10.2.0.2/24")

    def ranks(self, *words, numbers=(3, 2, 1, 0), **variables):
        return [(self.first, self.second)[rank // 2].start([PROBE, *words], RANK=rank, WORLD_SIZE=4, **variables)
                for rank in numbers]

    def addresses(self, first, second):
        return 2 * [f"address {first}"] + 2 * [f"address {second}"] + sums(4, here=2)

    def test_ranks_advertise_the_address_that_reached_the_rendezvous(self):
        for master in ("node1:5000", "10.2.0.1:5000"):
            self.assertEqual(self.output(*self.ranks("address", MASTER_ADDR=master)),
                             self.addresses("10.2.0.1", "10.2.0.2"))

    def test_an_interface_overrides_it(self):
        ranks = self.ranks("address", MASTER_ADDR="10.2.0.1:5000", RANKMESH_IFNAME="slow")
        self.assertEqual(self.output(*ranks), self.addresses("10.1.0.1", "10.1.0.2"))

    def test_only_ipv6(self):
        for host in (self.first, self.second):
            for link in ("lo", "slow", "fast"):
                host.ip(f"-4 address flush dev {link}")
        self.first.link(self.second, "six", "fd00::1/64", "fd00::2/64")
        for url in ("tcp://[fd00::1]:5000", f"file://{self.folder()}/meet"):
            self.assertEqual(self.output(*self.ranks("address", RANKMESH_RENDEZVOUS=url)),
                             self.addresses("fd00::1", "fd00::2"))
        for master in ([], ["--master-addr", "[::1]:5000"]):
            job = self.first.start([RANKMESH, "run", "-n", 2, *master, PROBE, "address"])
            self.assertEqual(self.output(job), 2 * ["address ::1"] + sums(2))

    def test_only_ipv4(self):
        for host in (self.first, self.second):
            self.output(host.start(["sh", "-c", "echo 1 > /proc/sys/net/ipv6/conf/all/disable_ipv6"]))
        for url in ("tcp://node1:5000", f"file://{self.folder()}/meet"):
            self.assertEqual(self.output(*self.ranks(RANKMESH_RENDEZVOUS=url)), sums(4, here=2))
        job = self.first.start([RANKMESH, "run", "-n", 2, "--transport", "tcp", PROBE])
        self.assertEqual(self.output(job), sums(2))

    def test_listeners_are_no_wider_than_needed(self):
        for master, expected in (("localhost", "127.0.0.1:5000"), ("10.2.0.1", "10.2.0.1:5000")):
            ranks = self.ranks(numbers=[0], MASTER_ADDR=master, MASTER_PORT=5000)
            self.assertEqual(wait_until(self.first.listeners, "rank 0"), [expected])
            ranks[0].popen.kill()
            ranks[0].wait()

    def test_a_file_opens_the_network_only_for_another_host(self):
        path = self.folder() / "meet"
        ranks = self.ranks(numbers=[0, 1], RANKMESH_RENDEZVOUS=f"file://{path}")
        wait_until(path.exists, "the file")
        self.assertEqual(self.first.listeners(), [])
        ranks += self.ranks(numbers=[2, 3], RANKMESH_RENDEZVOUS=f"file://{path}")
        self.assertEqual(self.output(*ranks), sums(4, here=2))

    def test_rank_0_is_not_at_the_master_address(self):
        self.fails(self.ranks(numbers=[0], MASTER_ADDR="10.2.0.2:5000")[0], "MASTER_ADDR.*no address of its host")

    def test_one_host_has_short_backlogs(self):
        self.output(self.first.start(["sh", "-c", "echo 1 > /proc/sys/net/core/somaxconn"]))
        ranks = [(self.first, self.second)[rank // 3].start([PROBE], RANK=rank, WORLD_SIZE=6, MASTER_ADDR="node1:5000",
                                                            RANKMESH_TRANSPORT="auto") for rank in range(6)]
        self.assertEqual(self.output(*ranks), sums(6, here=3))

    def test_many_ranks_pass_the_answers_on(self):
        """Rank 1 has children on both hosts, and rank 2 has one."""
        command = [RANKMESH, "run", "-n", 33, "--nnodes", 2, "--master-addr", "node1", "--node-rank"]
        for probe, transport in [(PROBE, "auto"), (os.environ.get("FULL_PROBE"), "shm+tls")]:
            nodes = [host.start([*command, node, probe], RANKMESH_TOKEN="a token that is long enough",
                                RANKMESH_TRANSPORT=transport)
                     for node, host in enumerate((self.first, self.second)) if probe]
            self.assertEqual(self.output(*nodes), sums(66, here=33) if probe else [])

    def test_a_failure_reaches_the_ranks_below_a_relay(self):
        script = f'[ $RANK = 1 ] && export RANKMESH_SINGLE_COPY=perhaps; {PROBE} 2>&1; true'
        lines = self.output(self.first.start([RANKMESH, "run", "-n", 40, "sh", "-c", script]))
        self.assertEqual(sum("rank 1 failed to start" in line for line in lines), 39, lines)

    def test_rankmesh_run(self):
        command = [RANKMESH, "run", "-n", 2, "--nnodes", 2, "--master-addr", "node1", "--node-rank"]
        nodes = [host.start([*command, node, PROBE], RANKMESH_TOKEN="sesame")
                 for node, host in enumerate((self.first, self.second))]
        self.assertEqual(self.output(*nodes), sums(4, here=2))

    def test_torchrun_whose_first_port_is_another_jobs(self):
        job = {"MASTER_ADDR": "node1", "MASTER_PORT": 29500, "LOCAL_WORLD_SIZE": 2, "TORCHELASTIC_RUN_ID": "none",
               "TORCHELASTIC_USE_AGENT_STORE": "True"}
        info = self.output(self.first.start([RANKMESH, "info"], RANK=0, WORLD_SIZE=4, **job))
        for port in (29500, re.search(r"port (\d+),", "".join(info))[1]):
            self.ranks(numbers=[0], MASTER_ADDR=f"10.2.0.1:{port}")
            wait_until(lambda: f"10.2.0.1:{port}" in self.first.listeners(), "the other job")
        self.assertEqual(self.output(*self.ranks(**job)), sums(4, here=2))


class OneHost(Case):
    def setUp(self):
        self.host = Host(self, "node1")
        # Names come from the hosts file alone.
        switch = self.folder() / "nsswitch.conf"
        switch.write_text("hosts: files\n")
        self.output(self.host.start(["mount", "--bind", switch, "/etc/nsswitch.conf"]))

    def rank(self, number, size=2, **variables):
        return self.host.start([PROBE], RANK=number, WORLD_SIZE=size, **{"MASTER_ADDR": "master:5000", **variables})

    def test_the_name_resolves_late(self):
        ranks = [self.rank(number) for number in range(2)]
        wait_until(lambda: all("cannot resolve" in rank.err for rank in ranks), "the warnings")
        self.host.table.write_text("127.0.0.1 master\n")
        self.assertEqual(self.output(*ranks), sums(2))

    def test_the_name_leads_to_an_old_address_at_first(self):
        self.host.table.write_text("127.0.0.2 master\n")
        early = self.rank(1, RANKMESH_WAIT_WARNING="1ms")
        wait_until(lambda: "Connection refused" in early.err, "the warning")
        self.host.table.write_text("127.0.0.3 master\n")
        self.assertEqual(self.output(early, self.rank(0)), sums(2))

    def test_the_name_never_resolves(self):
        for rank in [self.rank(number, RANKMESH_STARTUP_TIMEOUT="200ms") for number in range(2)]:
            self.fails(rank, 'start-up timed out.*MASTER_ADDR.*cannot resolve the address "master"')

    def test_more_ranks_than_a_backlog_holds(self):
        self.output(self.host.start(["sh", "-c", "echo 4 > /proc/sys/net/core/somaxconn"]))
        for transport in ("tcp", "auto"):
            with self.subTest(transport):
                job = self.host.start([RANKMESH, "run", "-n", 12, "--transport", transport, PROBE])
                self.assertEqual(self.output(job), sums(12))


class Users(Case):
    def test_another_user_is_not_spoken_to(self):
        job = {"PMI_SIZE": 2, "MPI_LOCALNRANKS": 2}
        info = self.output(self.start([RANKMESH, "info"], {"PMI_RANK": 0, **job}))
        name = "\0" + re.search(r"@(\S+)", " ".join(info))[1]
        first = self.probe(PMI_RANK=0, **job)
        with socket.socket(socket.AF_UNIX) as stranger:
            stranger.settimeout(DEADLINE)
            os.seteuid(NOBODY)
            try:
                wait_until(lambda: stranger.connect_ex(name) == 0, "rank 0")
            finally:
                os.seteuid(0)
            self.assertEqual(stranger.recv(1), b"")
        self.assertEqual(self.output(first, self.probe(PMI_RANK=1, **job)), sums(2))


unittest.main()
