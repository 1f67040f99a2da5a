"""Videos. Their frame rate is that of playback, so they give no times."""

from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np

from .series import Series

# Seeking decodes from the key frame before, so a short way is quicker walked.
_LONGEST_WALK = 30


def open_video(path: Path, stack: ExitStack) -> list[Series]:
    video = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    stack.callback(video.release)

    def plane(time: int, *_: int) -> np.ndarray:
        ahead = time - int(video.get(cv2.CAP_PROP_POS_FRAMES))
        if 0 <= ahead <= _LONGEST_WALK:
            for _step in range(ahead):
                video.grab()
        else:
            video.set(cv2.CAP_PROP_POS_FRAMES, time)
        found, frame = video.read()
        if not found:
            raise EOFError
        return cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)

    # A phone's video is turned upright as it is decoded, which settles its size.
    height, width = plane(0).shape[:2]
    return [Series(width, height, plane, times=max(1, int(video.get(cv2.CAP_PROP_FRAME_COUNT))))]
