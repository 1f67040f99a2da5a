"""The shipped models. NAME.onnx measures, NAME.pth fine-tunes, and NAME.md is the model card."""

from pathlib import Path

from mmspore.errors import UserError

FOLDER = Path(__file__).parent


def shipped_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.onnx"))


def find_weights(model: str | Path, suffix: str) -> Path:
    """A shipped model's file with that suffix, or the user's own file."""
    if str(model) in shipped_names():
        return FOLDER / f"{model}{suffix}"
    if not Path(model).is_file():
        raise UserError(f"{model}: no such file. The shipped models: {', '.join(shipped_names())}")
    return Path(model)
