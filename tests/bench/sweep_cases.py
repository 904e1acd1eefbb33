"""Which cases the sweep runs.

Every operation is timed at a short, a middle and a long size, awaited on all ranks, and a few at further sizes. The
subgroups and the other ways of calling each vary that one thing, for some operations at a short and a long size.
"""

from dataclasses import dataclass, replace

from timing import KIB, MIB, describe_size

# Two ranks on two hosts would share no memory, and so repeat the cases of TCP.
RANKS = {"shm": [2, 4, 11], "tcp": [2, 4, 11], "hosts": [4, 11]}
SHORT, MIDDLE, LONG = 8, 16 * KIB, MIB
USUAL = [SHORT, MIDDLE, LONG]
WIDE = [SHORT, 480, MIDDLE, LONG, 16 * MIB]

SIZES_FOR_A_PAIR = {"round_trip": WIDE, "message_rate": [SHORT, 480, MIDDLE, LONG], "four_requests": [512],
                    "many_requests": [SHORT], "plain_requests": [SHORT]}
SIZES = {"halo": [SHORT, MIDDLE, 128 * KIB, LONG], "sendrecv": USUAL, "recv_any": USUAL, "split": [0], "barrier": [0],
         "broadcast": WIDE, "allreduce": WIDE, "allreduce_in_place": USUAL, "reduce": USUAL, "scan": USUAL,
         "reduce_scatter": USUAL, "gather": USUAL, "scatter": USUAL, "allgather": USUAL, "alltoall": USUAL,
         "allgather_uneven": USUAL, "alltoall_uneven": USUAL}

MAIN = ["barrier", "broadcast", "allreduce", "allgather", "alltoall"]
IN_A_SUBGROUP = ["round_trip", "halo", *MAIN, "reduce"]
BY_WAY = {"started": MAIN, "plain": ["round_trip", "barrier", "broadcast", "allreduce"],
          "by_value": ["allreduce", "reduce", "gather", "allgather", "alltoall"]}
# What a way of calling costs is a rank's own work, which more ranks than this only hide.
MOST_RANKS_FOR_WAYS = 4


@dataclass(frozen=True)
class Case:
    link: str
    ranks: int
    kind: str
    size: int
    group: str = "world"
    way: str = "awaited"

    def __str__(self) -> str:
        size = [describe_size(self.size)] if self.size else []
        return ", ".join([self.link, f"{self.ranks} ranks", self.kind, *size, self.group, self.way]).replace("_", " ")

    def argument(self) -> str:
        """Its name for the programs, which case_name.hpp reads."""
        options = [word for word in (self.group, self.way) if word not in ("world", "awaited")]
        return ":".join([self.kind, str(self.size), *options])


def cases_of(link: str, ranks: int) -> list[Case]:
    sizes = (SIZES_FOR_A_PAIR if ranks == 2 else {}) | SIZES
    basic = [Case(link, ranks, kind, size) for kind in sizes for size in sizes[kind]]

    def varied(kinds: list[str], **change: str) -> list[Case]:
        return [replace(case, **change) for case in basic if case.kind in kinds and case.size in (0, SHORT, LONG)]

    ways = BY_WAY if ranks <= MOST_RANKS_FOR_WAYS else {}
    return [*basic, *varied(IN_A_SUBGROUP, group="subgroup"),
            *(case for way, kinds in ways.items() for case in varied(kinds, way=way))]


def batches(words: list[str]) -> list[list[Case]]:
    """The cases whose names contain all of the words, in one list for each link and number of ranks."""
    chosen = [[case for case in cases_of(link, ranks) if all(word in f"{case}," for word in words)]
              for link in RANKS for ranks in RANKS[link]]
    return list(filter(None, chosen))
