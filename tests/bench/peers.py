"""How to start a program on each MPI, and on rankmesh, for a link and a number of ranks.

    network.isolate()
    commands = {mpi.name: [*mpi.start(link, ranks), build / f"app{mpi.suffix}"] for mpi in mpis_for(link, ranks)}
    commands["rankmesh"] = [*start_rankmesh(link, ranks), build / "app_on_rankmesh"]

The links are "shm", "tcp" and "hosts". On the last, the lower half of the ranks is on one host and the rest on another,
with shared memory within each and TCP between them. An MPI is told the link and how to share the cores, and no more.
"""

import os
import secrets
from dataclasses import dataclass
from pathlib import Path

from network import AS_SSH, HOSTS, ON_HOST, START_RANKS, WIRE

LINKS = ["shm", "tcp", "hosts"]
# Where need_conda, of .ci/packages.sh, puts its environments.
CONDA = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rankmesh"
RENDEZVOUS_PORT = 29500


def crowded(ranks: int) -> bool:
    return ranks > len(os.sched_getaffinity(0))


def binding(link: str, ranks: int) -> str:
    """The two hosts have the same cores, and each would bind its first rank to the first of them."""
    return "none" if crowded(ranks) or link == "hosts" else "core"


def ranks_by_host(ranks: int) -> dict[str, int]:
    return dict(zip(HOSTS, (ranks - ranks // 2, ranks // 2)))


def host_list(ranks: int) -> str:
    return ",".join(f"{host}:{count}" for host, count in ranks_by_host(ranks).items())


def with_variables(link: str, variables: dict[str, object]) -> list[str]:
    """The words that start a launcher with these variables. On two hosts, it runs on the first."""
    place = [ON_HOST, HOSTS[0]] if link == "hosts" else []
    return [*place, "env", *(f"{name}={value}" for name, value in variables.items())]


@dataclass(frozen=True)
class OpenMpi:
    name: str
    suffix: str  # of the binaries that rankmesh_mpi_benchmark makes
    launcher: str
    shared_memory: str  # the name of that BTL
    runtime: str  # the prefix of the variables that its launcher reads
    agent: str  # the launcher's name for the program that stands in for ssh

    def suits(self, _link: str, _ranks: int) -> bool:
        return True

    def start(self, link: str, ranks: int) -> list[str]:
        interface = WIRE if link == "hosts" else "lo"
        layers = {"shm": self.shared_memory, "tcp": "tcp", "hosts": f"{self.shared_memory},tcp"}[link]
        variables = {"OMPI_ALLOW_RUN_AS_ROOT": 1, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1, "OMPI_MCA_pml": "ob1",
                     "OMPI_MCA_btl": f"{layers},self", "OMPI_MCA_btl_tcp_if_include": interface,
                     "OMPI_MCA_mpi_yield_when_idle": int(crowded(ranks)),
                     f"{self.runtime}_oob_tcp_if_include": interface, f"{self.runtime}_{self.agent}": AS_SSH}
        hosts = ["--host", host_list(ranks)] if link == "hosts" else ["--oversubscribe"] if crowded(ranks) else []
        return [*with_variables(link, variables), self.launcher, "-n", str(ranks), *hosts,
                "--bind-to", binding(link, ranks)]


@dataclass(frozen=True)
class Mpich:
    name: str
    suffix: str
    launcher: str
    own_shared_memory: bool  # if it leaves that to UCX, it cannot be kept to TCP between the hosts alone

    def suits(self, link: str, ranks: int) -> bool:
        """Its waits spin, and so crawl when ranks share a core."""
        return not crowded(ranks) and (link != "hosts" or self.own_shared_memory)

    def start(self, link: str, ranks: int) -> list[str]:
        interface = WIRE if link == "hosts" else "lo"
        variables = {"shm": {}, "tcp": {"UCX_TLS": "tcp,self", "MPIR_CVAR_NOLOCAL": 1},
                     "hosts": {"UCX_TLS": "tcp,self"}}[link] | {"UCX_NET_DEVICES": interface}
        hosts = ["-launcher", "ssh", "-launcher-exec", AS_SSH, "-hosts", host_list(ranks)] if link == "hosts" else []
        return [*with_variables(link, variables), self.launcher, "-n", str(ranks), "-iface", interface, *hosts,
                "-bind-to", binding(link, ranks)]


OPEN_MPI_4 = OpenMpi("Open MPI 4", "_openmpi4", "mpirun.openmpi", "vader", "OMPI_MCA", "plm_rsh_agent")
OPEN_MPI_5 = OpenMpi("Open MPI 5", "_openmpi5", str(CONDA / "openmpi5/bin/mpirun"), "sm", "PRTE_MCA", "plm_ssh_agent")
MPICH_4 = Mpich("MPICH 4", "_mpich4", "mpirun.mpich", own_shared_memory=False)
MPICH_5 = Mpich("MPICH 5", "_mpich5", str(CONDA / "mpich5/bin/mpiexec.hydra"), own_shared_memory=True)
MPIS = [OPEN_MPI_4, OPEN_MPI_5, MPICH_4, MPICH_5]


def mpis_for(link: str, ranks: int) -> list[OpenMpi | Mpich]:
    return [mpi for mpi in MPIS if mpi.suits(link, ranks)]


def start_rankmesh(link: str, ranks: int) -> list[str]:
    """For a program that calls rankmesh::run. Its ranks are not bound."""
    if link == "hosts":
        places = [host for host, count in ranks_by_host(ranks).items() for _ in range(count)]
        transport, master = "auto", HOSTS[0]
    else:
        places = ["here"] * ranks
        transport, master = link, "127.0.0.1"
    return ["env", f"RANKMESH_TRANSPORT={transport}", f"RANKMESH_RENDEZVOUS=tcp://{master}:{RENDEZVOUS_PORT}",
            f"RANKMESH_TOKEN={secrets.token_hex()}", START_RANKS, ",".join(places)]
