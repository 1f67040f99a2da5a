"""Training, scoring, checkpoints and export, on mmengine's Runner."""

import mmspore.upstream  # noqa: F401

# isort: split
from . import hooks, measure_loop, optim_wrappers, optimizers, train_loop  # noqa: F401
