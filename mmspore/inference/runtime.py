"""What measuring needs from a network, and the ONNX Runtime form of it."""

import json
from pathlib import Path
from typing import Protocol

import numpy as np

from mmspore.errors import UserError

from .spec import ModelSpec

SPEC_KEY = "mmspore"


class Runtime(Protocol):
    """Maps (B, H, W, 3) uint8 RGB to two arrays, in input pixels. Safe to call from threads.

    A detector gives boxes (B, K, 4) and class scores (B, K, C), before NMS. A keypoint model
    gives points (B, 4, 2) and their scores (B, 4).
    """

    spec: ModelSpec

    def __call__(self, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...


class OnnxRuntime:
    """An exported model, on the CPU."""

    def __init__(self, path: Path) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # Idle threads that spin take the cores from decoding and from the other network.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(
                path.read_bytes(), options, providers=["CPUExecutionProvider"]
            )
            stored = json.loads(self._session.get_modelmeta().custom_metadata_map[SPEC_KEY])
        except Exception as error:  # ONNX Runtime's errors share no narrower class.
            raise UserError(f"{path}: not a model written by `mmspore export`") from error
        self.spec = ModelSpec.from_dict(stored, path)

    def __call__(self, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        places, scores = self._session.run(None, {"images": batch})
        return places, scores
