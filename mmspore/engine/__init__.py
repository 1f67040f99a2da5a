"""Training, scoring, checkpoints and export, on mmengine's Runner."""

import mmspore.upstream  # noqa: F401

# isort: split
from .hooks import budget  # noqa: F401
from .optimizers import muon, wrappers  # noqa: F401
from .runner import measure_loop, train_loop  # noqa: F401
