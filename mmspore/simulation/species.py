"""The ranges within which each fungus is drawn. Tube lengths are in body lengths."""

from dataclasses import dataclass, replace

import numpy as np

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
    most_tubes: int = 2
    pigment: Range = (0, 0)  # absorbance through the body's middle
    club: Range = (0, 0)  # how much wider one half is than the other
    open_ended: bool = False  # stands for any species: each culture draws its own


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
SPECIES["germlings"] = replace(
    SPECIES["botrytis"],
    classes=("germinated", "ungerminated"),
    boxes="body",
    size=(1024, 768),
    diameter=40,
    spores=(10, 30),
    open_ended=True,
)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def random_species(rng: np.random.Generator) -> Species:
    """A made-up species: round like pollen, ovoid, a dark club, or a slender sickle."""
    form = rng.choice(("round", "ovoid", "club", "sickle"), p=(0.34, 0.2, 0.24, 0.22))
    limits = dict(round=(1, 1.2), ovoid=(1.2, 2.2), club=(1.9, 5.5), sickle=(4, 11))[form]
    slenderness, long = log_uniform(rng, *limits), form in ("club", "sickle")
    dark = rng.random() < dict(round=0.2, ovoid=0.3, club=0.65, sickle=0.1)[form]
    # A tube counts once it is about half as long as a round body is wide.
    shortest = max(0.42 / slenderness**0.5, 0.17)
    return replace(
        SPECIES["germlings"],
        slenderness=(slenderness, slenderness),
        sagitta=dict(club=(0, 0.07), sickle=(0.01, 0.16)).get(form, (0, 0.015)),
        taper=(0.4, 1) if long else (0.47, 0.5 + 0.2 * (slenderness - 1)),
        septa=(1, int(rng.integers(2, 9))) if long and rng.random() < 0.85 else (0, 0),
        wall=(0.025 / slenderness**0.35, 0.09 / slenderness**0.5),
        tube_width=(0.22, 0.85) if form == "sickle" else (0.08, 0.5) if dark else (0.12, 0.8),
        tube_length=(log_uniform(rng, 1.5 * shortest, 8 / slenderness**0.4),) * 2,
        tube_limits=(shortest, 12),
        second_tube=(0.2, 0.8) if long or rng.random() < 0.2 else (0, 0.12),
        polar=rng.random() < dict(round=0, ovoid=0.3, club=0.4, sickle=0.65)[form],
        most_tubes=5,
        pigment=(0.4, 3) if dark else (0, 0.25 * (rng.random() < 0.4)),
        club=(0, 0.65 * (form != "round") * (rng.random() < 0.5)),
    )
