"""The file that records which split each image is in."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from mmspore.errors import UserError
from mmspore.io.files import write_json

from .annotations import read_label_json
from .layout import SPLITS

# What `dataset split` calls the file, in the data's own folder.
SAVED_SPLIT_NAME = "mmspore_split.json"
_VERSION = 1


@dataclass(frozen=True)
class SavedSplit:
    seed: int = 0
    group_by: str | None = None
    # The sample sheet, if `group_by` is one of its columns.
    sheet: str | None = None
    # The split of each image, by name.
    images: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> Self:
        content = read_label_json(path)
        try:
            if content.pop("version") == _VERSION and set(content["images"].values()) <= {*SPLITS}:
                return cls(**content)
        except (AttributeError, KeyError, TypeError):
            pass
        raise UserError(f"{path}: not a saved split of version {_VERSION}")

    def write(self, path: Path) -> None:
        write_json(path, {"version": _VERSION, **asdict(self)})
