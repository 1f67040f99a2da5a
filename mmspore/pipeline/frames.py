"""Files of many fields in a run's grouping: they are no folders, and their times are not pooled."""

from collections.abc import Mapping
from dataclasses import replace

from mmspore.assay.grouping import Grouping
from mmspore.records import ImageRef


def file_name(name: str, image: ImageRef) -> str:
    """`day1/plate.nd2`, of `day1/plate.nd2/pos03/t012`."""
    before, found, _ = f"/{name}".rpartition(f"/{image.path.name}/")
    return f"{before}{found}"[1:-1] if found else name


def group_by_folder(images: Mapping[str, ImageRef]) -> Grouping:
    grouping = Grouping.of_folders([file_name(name, image) for name, image in images.items()])
    return replace(grouping, sheet=grouping.sheet.assign(image=list(images)))


def with_frames_apart(grouping: Grouping, images: Mapping[str, ImageRef]) -> Grouping:
    """Each frame shows the same spores again, so two of one series never share a treatment."""
    sheet = grouping.sheet
    refs = [images[name] for name in sheet["image"]]
    series = sheet[grouping.treatment].assign(_series=[(ref.path, ref.series) for ref in refs])
    if not series.duplicated().any():
        return grouping
    sheet = sheet.assign(frame=[ref.time + (ref.depth or 0) + 1 for ref in refs]).sort_values(
        "frame", kind="stable"
    )
    treatment, by = ["frame", *grouping.treatment], ["frame", *grouping.by]
    return replace(grouping, sheet=sheet.reset_index(drop=True), treatment=treatment, by=by)
