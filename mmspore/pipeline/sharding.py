"""Measuring on several ranks that share the result folder.

No rank ever waits for another. Each measures its share into the store. Rank 0 then goes through
the other shares from their far ends, measures whatever is still missing, and alone writes the
results. So a rank that dies, hangs or never starts costs time and nothing else.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from mmspore.errors import UserError

# The variables in which each launcher gives a process its rank, and the number of ranks.
_VARIABLES = {
    "pytorch": ("torchrun", "RANK", "WORLD_SIZE"),
    "slurm": ("srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
    "mpi": ("mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
}


@dataclass(frozen=True)
class Rank:
    number: int = 0
    count: int = 1

    @classmethod
    def of(cls, launcher: str) -> Self:
        if launcher == "none":
            return cls()
        if launcher not in _VARIABLES:
            raise UserError(f"--launcher {launcher}: choose from none, {', '.join(_VARIABLES)}")
        program, *names = _VARIABLES[launcher]
        if missing := [name for name in names if not os.environ.get(name, "").isdecimal()]:
            raise UserError(
                f"--launcher {launcher}: {missing[0]} is not set. Start the command with {program}."
            )
        return cls(*(int(os.environ[name]) for name in names))

    def to_visit(self, names: Iterable[str]) -> list[str]:
        """This rank's share, and for rank 0 all the others after it."""
        names = list(names)
        own = names[self.number :: self.count]
        others = [name for index, name in enumerate(names) if index % self.count]
        return own if self.number else own + others[::-1]
