"""What a checkpoint or an exported model says about itself."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

from mmspore.errors import UserError

FORMAT_VERSION = 2


@dataclass(frozen=True)
class ModelSpec:
    """Everything but the weights that measuring with a network needs. Plain data."""

    task: Literal["detection", "keypoints", "germlings"]
    classes: tuple[str, ...]
    # The classes that mean germinated; None where the model cannot give a rate.
    germinated: tuple[str, ...] | None
    # (height, width) of the letterboxed image, of the largest tile, or of a keypoint crop.
    input_size: tuple[int, int]
    mode: Literal["whole", "tiled"] = "whole"
    # Tiled: a body's length in px at the network's input, and in the training images.
    body_size: float | None = None
    diameter: float | None = None
    # Tiled: the median diagonal of a body's box, in input px, by which a user's scale is found.
    # Where boxes hold the tubes, only those of ungerminated spores tell.
    body_box: float | None = None
    boxes_hold_tubes: bool = False
    # Tiled: each class's share of the training objects. With it, calls follow the field's shares.
    class_shares: tuple[float, ...] | None = None
    # Tiled: the longest box side in training, in input px. Tiles overlap by at least this.
    longest_box: float = 0.0
    # The sides of a detector's input are multiples of this.
    size_divisor: int = 32
    # Grey px round the resampled image, besides what that rounding adds.
    border: int = 0
    nms_iou: float = 0.5
    # Objects of different classes may coincide, as a stem and its cavity do.
    nested: bool = False
    score_threshold: float = 0.25
    # Keypoints: the crop's size over its box's.
    crop_margin: float = 1.25
    # Germlings: the `Examples` of the species that it was trained on, for bodies `diameter` px
    # long. None for a model of any species, which needs the user's.
    examples: dict[str, Any] | None = None
    # The shipped models that stand in for this one where another task is wanted, by that task.
    companions: dict[str, str] = field(default_factory=dict)
    # Germlings: its training labels had tube lines, so a traced tube has a say in the call.
    tubes_decide: bool = False
    # The training data in words, for logs and reports.
    trained_on: str = "unknown"
    simulated: bool = False
    # Validation figures of these weights.
    metrics: dict[str, float] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}

    @classmethod
    def from_dict(cls, stored: dict[str, Any], source: object) -> Self:
        """`source` names the file in errors."""
        try:
            values: dict[str, Any] = {
                k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()
            }
            if values.pop("format_version") > FORMAT_VERSION:
                raise UserError(f"{source}: made by a newer mmspore; upgrade to open it")
            values.pop("body_microns", None)  # Format 1 could guess the scale from a calibration.
            return cls(**values)
        except (AttributeError, KeyError, TypeError) as error:
            raise UserError(f"{source}: its model description is damaged ({error})") from error
