"""The Fusarium paper's two networks on one image at a time. Run as a module, it needs a GPU."""

import sys
import time
from pathlib import Path
from statistics import median

import numpy as np
import torch

from mmspore.engine.analysis.complexity import spec_without_data, untrained_model
from mmspore.engine.config.files import read_config
from mmspore.engine.deploy.gpu_runtime import on_card
from mmspore.inference.detection import detect
from mmspore.inference.keypoints import locate_keypoints
from mmspore.inference.runtime import Runtime
from mmspore.io.files import write_json

_WARM_UP = 10


def milliseconds(device: torch.device, images: int = 200) -> float:
    def runtime(config: str) -> Runtime:
        cfg = read_config(config)
        spec = spec_without_data(cfg)
        return on_card(untrained_model(cfg, spec), spec, device, cfg.tuned_gpu)

    detector, locator = runtime("efficientdet_d0.py"), runtime("uniformer_cgs.py")
    image = np.random.default_rng(0).integers(256, size=(640, 640, 3), dtype=np.uint8)
    seconds = []
    for _ in range(_WARM_UP + images):
        started = time.perf_counter()
        detect(detector, image, detector.spec.score_threshold)
        locate_keypoints(locator, image, np.array([[200.0, 240, 440, 400]]))
        seconds.append(time.perf_counter() - started)
    return 1000 * median(seconds[_WARM_UP:])


if __name__ == "__main__":
    write_json(Path(sys.argv[1]), milliseconds(torch.device("cuda", 0)))
