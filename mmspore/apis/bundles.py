"""From stem sections, or their label files, to bundle counts, stem traits and a report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmspore.pipeline.bundles import BundleRun, Bundles
from mmspore.pipeline.options import BundleOptions
from mmspore.reports import write_report


def bundles(
    inputs: Sequence[Path | str], out: Path | str, model: Path | str | None = None, **options: Any
) -> Bundles | None:
    """Measure the stem sections in `inputs` with `model`, or from their labels; write to `out`.

    `options` are the command's, as `BundleOptions` lists them. Images that `out` already holds
    measurements of are not measured again. Under a `launcher`, ranks other than 0 return None.
    """
    return BundleRun(BundleOptions(inputs, out, model, **options)).publish(write_report)
