"""A copy of a labelled set in a new folder, in any format."""

import logging
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from mmspore.errors import UserError
from mmspore.io.files import PARTIAL, writing
from mmspore.io.folders import absolute, is_passed_over
from mmspore.records import Field, ImageRef

from .conversion import IMAGE_FOLDERS, write_labels
from .sets import LabelledSet, scan_labels

logger = logging.getLogger(__name__)


def write_copy(
    labelled: LabelledSet, splits: Mapping[str, Sequence[Field]], to: str, path: Path, out: Path
) -> LabelledSet:
    out = absolute(out)
    if to not in IMAGE_FOLDERS:
        raise UserError(f"{to}: not one of the formats {', '.join(IMAGE_FOLDERS)}")
    if out.exists() and (out.is_file() or not all(map(is_passed_over, out.iterdir()))):
        raise UserError(f"{out}: is not an empty folder. Choose a new one.")
    if out.is_relative_to(absolute(path)):
        raise UserError(f"{out}: lies inside {path}, where every image would then be read twice")
    _check_losses(labelled, to)
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
        # Written under a hidden name first, so that half a set never passes for a whole one.
        with tempfile.TemporaryDirectory(dir=out, prefix=PARTIAL) as partial:
            write_labels(splits, to, Path(partial))
            for entry in list(Path(partial).iterdir()):
                entry.rename(out / entry.name)
    copy = scan_labels(out, keep_empty=True)
    logger.info(f"Wrote {len(copy.fields)} images with {to} labels to {out}")
    return copy


def _check_losses(labelled: LabelledSet, to: str) -> None:
    """Lost detail is said. A copy that would pass for something that it is not is refused."""
    objects = labelled.fields[0].objects
    if to != "labelme" and (unread := [f for f in labelled.fields if f.origin == "predicted"]):
        raise UserError(
            f"{len(unread)} label files, such as that of {unread[0].name}, are predictions that "
            f"nobody has reviewed. In {to} they would pass for a person's labels. Review them, "
            "or convert to labelme."
        )
    if to in ("yolo", "voc"):
        for field in labelled.fields:
            if field.partial or field.image != ImageRef(field.path):
                what = "partly labelled" if field.partial else "one picture of many in its file"
                raise UserError(f"{field.name} is {what}, which {to} cannot record. Use coco.")
        if objects.tubes is not None:
            logger.warning(f"{to} has no lines, so the tubes are not copied")
    if objects.keypoints is not None and to == "voc":
        logger.warning("VOC has no points, so the Heads and Tails are not copied")
    if objects.contours is not None and (
        to == "voc" or (to == "yolo" and objects.keypoints is not None)
    ):
        logger.warning(f"The outlines become boxes, because {to} has no place for them here")
    if to != "labelme" and any(field.origin == "simulated" for field in labelled.fields):
        logger.warning(f"{to} cannot record that these labels are simulated")
