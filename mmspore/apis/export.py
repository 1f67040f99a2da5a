"""Exporting a checkpoint."""

import logging
from collections.abc import Sequence
from pathlib import Path

from mmspore.errors import UserError

log = logging.getLogger(__name__)


def export(
    checkpoint: str | Path,
    out: str | Path | None = None,
    *,
    half: bool = False,
    imports: Sequence[str] = (),
) -> Path:
    """Write one of our checkpoints, or an Ultralytics detector, to `out` and return that path.

    An `out` that ends in .onnx (the default, beside the checkpoint) measures without PyTorch.
    One that ends in .pth is a checkpoint of ours that holds nothing of the training run.
    `half` stores weights in 16 bits.
    """
    out = Path(out or Path(checkpoint).with_suffix(".onnx"))
    if out.suffix not in (".onnx", ".pth"):
        raise UserError(f"--out {out}: name a file that ends in .onnx or .pth")
    if out.resolve() == Path(checkpoint).resolve():
        raise UserError(f"--out {out} would replace the checkpoint itself")

    from mmspore.engine.checkpoint.files import read_checkpoint
    from mmspore.engine.checkpoint.models import import_user_modules
    from mmspore.engine.deploy.exports import export_checkpoint, export_onnx

    import_user_modules(imports)
    write = export_onnx if out.suffix == ".onnx" else export_checkpoint
    write(read_checkpoint(checkpoint), out, half)
    log.info("Wrote %s", out)
    return out
