"""What measuring needs from a network, and the ONNX Runtime form of it."""

import json
import os
import threading
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from mmspore.errors import UserError

from .parallel import cores, free_cores
from .spec import ModelSpec

SPEC_KEY = "mmspore"
IMAGES_KEY = "mmspore_training_images"
Outputs = dict[str, np.ndarray]

# ONNX Runtime's own builds report their use to Microsoft, unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


class Runtime(Protocol):
    """Maps (B, H, W, 3) uint8 RGB, and any further inputs, to named arrays. Threads may share it.

    A detector gives boxes (B, K, 4) as `places` and class `scores` (B, K, C), before NMS. A
    keypoint model gives `places` (B, 4, 2) and their `scores` (B, 4). Places are in input pixels.
    """

    spec: ModelSpec

    def __call__(self, batch: np.ndarray, **inputs: np.ndarray) -> Outputs: ...


class OnnxRuntime:
    """An exported model, on the CPU. Given its `content`, `path` only names it in errors."""

    def __init__(self, path: Path, content: bytes | None = None) -> None:
        self._lock = threading.Lock()
        # More passes at once than cores are no quicker, and each holds its own maps.
        self._passes = threading.Semaphore(cores())
        self._sessions: dict[int, Any] = {}
        try:
            self.content = content or path.read_bytes()
            stored = json.loads(self._session().get_modelmeta().custom_metadata_map[SPEC_KEY])
        except ImportError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no narrower class.
            raise UserError(f"{path}: not a model written by `mmspore export`") from error
        self.spec = ModelSpec.from_dict(stored, path)

    def __call__(self, batch: np.ndarray, **inputs: np.ndarray) -> Outputs:
        session = self._session()
        names = [output.name for output in session.get_outputs()]
        with self._passes:
            outputs = session.run(names, {"images": batch, **inputs})
        return dict(zip(names, outputs, strict=True))

    @property
    def training_images(self) -> list[str]:
        """As a checkpoint's. An export of version 0.1 names none."""
        return self._session().get_modelmeta().custom_metadata_map.get(IMAGES_KEY, "").split()

    def _session(self) -> Any:
        """A session's threads are fixed, so there is one for each way of sharing the cores."""
        import onnxruntime

        threads = free_cores()
        with self._lock:
            if threads not in self._sessions:
                options = onnxruntime.SessionOptions()
                options.intra_op_num_threads = threads
                # Planning each shape's memory ahead takes a third more of it, and saves no time.
                options.enable_mem_pattern = False
                # Idle threads that spin take the cores from decoding and from the other network.
                options.add_session_config_entry("session.intra_op.allow_spinning", "0")
                self._sessions[threads] = onnxruntime.InferenceSession(
                    self.content, options, providers=["CPUExecutionProvider"]
                )
            return self._sessions[threads]
