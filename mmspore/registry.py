"""Our registries. Configs name their members as `type='mmspore.X'`."""

import mmspore.upstream  # noqa: F401

# isort: split
from mmengine import registry as root
from mmengine.registry import Registry


def _child(parent: Registry, location: str) -> Registry:
    return Registry(parent.name, parent=parent, scope="mmspore", locations=[f"mmspore.{location}"])


MODELS = _child(root.MODELS, "models")
TASK_UTILS = _child(root.TASK_UTILS, "models")
DATASETS = _child(root.DATASETS, "datasets")
DATA_SAMPLERS = _child(root.DATA_SAMPLERS, "datasets")
FUNCTIONS = _child(root.FUNCTIONS, "datasets")
TRANSFORMS = _child(root.TRANSFORMS, "datasets")
METRICS = _child(root.METRICS, "evaluation")
HOOKS = _child(root.HOOKS, "engine")
OPTIMIZERS = _child(root.OPTIMIZERS, "engine")
LOOPS = _child(root.LOOPS, "engine")
