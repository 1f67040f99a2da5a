"""Networks and their parts. Importing this registers them all."""

import mmspore.upstream  # noqa: F401

# isort: split
from .backbones import *  # noqa: F403
from .data_preprocessors import *  # noqa: F403
from .detectors import *  # noqa: F403
from .heads import *  # noqa: F403
from .layers import *  # noqa: F403
from .losses import *  # noqa: F403
from .necks import *  # noqa: F403
from .task_modules import *  # noqa: F403
