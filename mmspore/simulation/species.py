"""The ranges within which each fungus is drawn. Tube lengths are in body lengths."""

from dataclasses import dataclass

from .lines import Size

Range = tuple[float, float]


@dataclass(frozen=True)
class Species:
    classes: tuple[str, str]  # germinated first
    keypoints: bool
    boxes: str  # "body", or "tubes" for boxes that hold the tubes too
    # The default field, whose density of spores holds at other sizes and magnifications.
    size: Size
    diameter: float
    spores: tuple[int, int]
    slenderness: Range  # length over width
    sagitta: Range  # how far the body bows, over its length
    taper: Range  # 0.5 has the round ends of an ellipse, 1 has pointed ones
    septa: tuple[int, int]
    wall: Range  # thickness over the body's length
    tube_width: Range  # over the body's width
    tube_length: Range  # a field's median
    tube_limits: Range  # of any one tube, from base to tip in a straight line
    second_tube: Range  # share of germinated spores
    polar: bool  # tubes leave only the body's ends


SPECIES = {
    "fusarium": Species(
        classes=("Ag", "Ng"),
        keypoints=True,
        boxes="body",
        size=(1024, 768),
        diameter=64,
        spores=(20, 40),
        slenderness=(4.5, 11),
        sagitta=(0.03, 0.16),
        taper=(0.45, 1),
        septa=(2, 6),
        wall=(0.016, 0.032),
        tube_width=(0.28, 0.7),
        tube_length=(0.35, 0.8),
        tube_limits=(0.17, 1.5),
        second_tube=(0.15, 0.6),
        polar=True,
    ),
    "botrytis": Species(
        classes=("G", "NG"),
        keypoints=False,
        boxes="tubes",
        size=(1536, 1152),
        diameter=80,
        spores=(12, 24),
        slenderness=(1.15, 1.6),
        sagitta=(0, 0.02),
        taper=(0.48, 0.56),
        septa=(0, 0),
        wall=(0.025, 0.07),
        tube_width=(0.2, 0.45),
        tube_length=(0.7, 1.7),
        tube_limits=(0.25, 3),
        second_tube=(0, 0.15),
        polar=False,
    ),
}
