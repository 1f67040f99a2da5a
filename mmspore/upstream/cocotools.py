"""pycocotools in place of xtcocotools, which mmpose imports and NumPy 2 cannot load."""

import sys
from types import ModuleType
from typing import Any

import pycocotools
from pycocotools import coco, cocoeval, mask


class KeypointEval(cocoeval.COCOeval):
    """Takes the two further arguments that mmpose's CocoMetric passes."""

    def __init__(
        self, truth: Any, found: Any, iou_type: str, sigmas: Any = None, use_area: bool = True
    ) -> None:
        super().__init__(truth, found, iou_type)
        if sigmas is not None:
            self.params.kpt_oks_sigmas = sigmas
        if not use_area:
            for annotation in truth.anns.values():
                # xtcocotools' ratio of a body's area to its box's.
                annotation["area"] = annotation["bbox"][2] * annotation["bbox"][3] * 0.53


def install() -> None:
    evaluation = ModuleType("xtcocotools.cocoeval")
    vars(evaluation)["COCOeval"] = KeypointEval
    sys.modules.update(
        {
            "xtcocotools": pycocotools,
            "xtcocotools.coco": coco,
            "xtcocotools.cocoeval": evaluation,
            "xtcocotools.mask": mask,
        }
    )
