"""Which picture is meant, where a file can hold many."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ImageRef:
    """Indices count from 0. An ordinary picture needs only its path."""

    path: Path
    # The stage position, or the file's own series.
    series: int = 0
    time: int = 0
    # None: all the focal planes, fused.
    depth: int | None = None
    # None: the only channel, or a colour picture's three.
    channel: int | None = None
    # The user has said that its pages are focal planes, of which the file says nothing.
    fuse: bool = False
