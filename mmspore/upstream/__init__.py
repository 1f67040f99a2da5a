"""The one place that adapts MMLab to current PyTorch and NumPy, with nothing to compile.

Importing this package applies the adapters. It must happen before mmdet or mmpose is imported;
`mmspore.registry` sees to that.
"""

import warnings

from . import cocotools, compiled_ops, config_bases

warnings.filterwarnings("ignore", message="pkg_resources is deprecated")
warnings.filterwarnings("ignore", message=r".*torch\.(jit|cuda\.amp)\..* is deprecated")
warnings.filterwarnings("ignore", message=r".*TorchScript.* deprecated")
warnings.filterwarnings("ignore", message="torch.meshgrid: in an upcoming release")
# With accumulated gradients, the first steps rightly come before any update.
warnings.filterwarnings("ignore", message="Detected call of `scheduler.step")
cocotools.install()
compiled_ops.install()
config_bases.install()

from . import stock_checkpoints, stock_models  # noqa: E402

stock_checkpoints.install()
stock_models.install()
