"""A field through time: spores germinate, their tubes grow and cross, and the stage drifts."""

from dataclasses import dataclass, replace

import numpy as np

from mmspore.records import Lines, Objects, Tubes
from mmspore.records.geometry import enclosing_box

from .clutter import scatter_clutter
from .lines import heading, hypha, in_view, until_edge, wander
from .optics import Microscope
from .painting import paint_spore
from .settings import FieldSettings, stream
from .slide import Slide
from .spores import MIDDLE, Spore, Strain, Tube

# In body lengths: the closest that two spores lie, and a frame's drift and jitter.
_APART, _DRIFT, _JITTER = 1.3, 0.12, 0.15
_NOISE = 1.5  # grey levels


@dataclass(frozen=True, eq=False)
class TimeLapse:
    """Times are in frames, from 0."""

    strain: Strain
    optics: Microscope
    size: tuple[int, int]
    # In the first frame, each with the one tube that it would have in the end.
    spores: list[Spore]
    # (N,) when each tube sets out, or infinity, and its px a frame.
    onsets: np.ndarray
    speeds: np.ndarray
    # (F, 2) how far the scene has moved, in px.
    drift: np.ndarray

    @classmethod
    def random(
        cls,
        rng: np.random.Generator,
        settings: FieldSettings,
        frames: int,
        share: float = 0.8,
        t50: float = 4,
        speed: float = 0.4,
    ) -> "TimeLapse":
        """`share` of the spores germinate, half of those by `t50`, at `speed` bodies a frame."""
        strain, optics = settings.draw_setup(rng)
        body, count = (
            strain.diameter,
            rng.integers(*settings.spore_range(strain.diameter), endpoint=True),
        )
        places = np.empty((0, 2))
        for place in rng.uniform(body, np.subtract(settings.size, body), (20 * count, 2)):
            if len(places) < count and (np.hypot(*(places - place).T) > _APART * body).all():
                places = np.vstack([places, place])
        onsets = t50 * np.exp(rng.logistic(0, 0.25, len(places)))
        onsets[rng.random(len(places)) > share] = np.inf
        speeds = speed * body * rng.lognormal(0, 0.2, len(places))
        spores = []
        for place, reach in zip(places, speeds * frames, strict=True):
            spore = strain.grow(rng, True).moved(rng.uniform(0, 2 * np.pi), place)
            stub = spore.tubes[0]
            line = wander(rng, stub.line[0], heading(stub.line[1] - stub.line[0]), reach, 0.6)
            spores.append(replace(spore, tubes=(Tube(stub.end, line, (), (), stub.width),)))
        steps = rng.normal(0, _DRIFT, 2) + rng.normal(0, _JITTER, (frames, 2))
        drift = body * (steps.cumsum(axis=0) - steps[0])
        return cls(strain, optics, settings.size, spores, onsets, speeds, drift)

    def objects(self, frame: int) -> Objects:
        """The spores whose middle is in view. Class 0 is germinated, and `ids` count from 1."""
        spores = self._at(frame)
        outlines = np.array([spore.outline for spore in spores]).clip(0, self.size)
        lines = [[until_edge(tube.line, self.size) for tube in spore.tubes] for spore in spores]
        objects = Objects(
            enclosing_box(outlines),
            np.array([not spore.tubes for spore in spores]),
            contours=Lines.pack(outlines),
            tubes=Tubes.pack([[(line, -1) for line in own if len(line) > 1] for own in lines]),
            ids=np.arange(1, len(spores) + 1),
        )
        return objects[in_view(np.array([spore.spine[MIDDLE] for spore in spores]), self.size)]

    def image(self, frame: int) -> np.ndarray:
        """Clutter and lighting stay with the camera, as dust on a lens does."""
        slide = Slide(self.size)
        for number, spore in enumerate(self._at(frame)):
            paint_spore(stream(1, number), slide, self.strain, spore)
        strain = self.strain
        scatter_clutter(stream(2), slide, strain.diameter, strain.wall, not strain.is_long)
        image = self.optics.expose(stream(3), slide)
        noise = stream(4, frame).normal(0, _NOISE, (*image.shape[:2], 1))
        return (image + noise).clip(0, 255).astype(np.uint8)

    def _at(self, frame: int) -> list[Spore]:
        spores = []
        for spore, length in zip(self.spores, (frame - self.onsets) * self.speeds, strict=True):
            tubes = (_cut_to(spore.tubes[0], length),) if length > 0 else ()
            centre = spore.spine[MIDDLE] + self.drift[frame]
            spores.append(replace(spore, tubes=tubes).moved(0, centre))
        return spores


def _cut_to(tube: Tube, length: float) -> Tube:
    along = np.r_[0, np.hypot(*np.diff(tube.line, axis=0).T).cumsum()]
    stations = np.linspace(0, length, len(along))
    line = np.column_stack([np.interp(stations, along, axis) for axis in tube.line.T])
    # The outline starts inside the body, so that the two join without a gap.
    root = line[0] + (tube.line[0] - tube.line[1]) / along[1] * 0.6 * tube.width
    return replace(tube, line=line, outlines=(hypha(np.vstack([root, line]), tube.width),))
