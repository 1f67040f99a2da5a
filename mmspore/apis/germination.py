"""From micrographs, or their label files, to rates, degrees, EC50s and a report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmspore.io.images import list_images
from mmspore.io.tables.starters import write_starter_sheet
from mmspore.pipeline.germination import Germination
from mmspore.pipeline.options import GerminationOptions
from mmspore.pipeline.stored_runs import germination_run
from mmspore.reports import write_report


def germination(
    inputs: Sequence[Path | str], out: Path | str, model: Path | str | None = None, **options: Any
) -> Germination | None:
    """Measure the images in `inputs` with `model`, or count their label files, and write to `out`.

    `options` are the command's, as `GerminationOptions` lists them. Images that `out` already
    holds measurements of are not measured again, so a call with another sheet or rule loads no
    model. Under a `launcher`, ranks other than 0 return None.
    """
    return germination_run(GerminationOptions(inputs, out, model, **options)).publish(write_report)


def starter_sheet(inputs: Sequence[Path | str], path: Path | str) -> None:
    """Write a sample sheet, CSV or xlsx, to fill in: a row for each image, or a plate's grids."""
    write_starter_sheet({name: ref.path for name, ref in list_images(inputs).items()}, Path(path))
