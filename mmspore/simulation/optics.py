"""Microscope and camera: from the layers of a slide to an RGB image."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Protocol, Self

import cv2
import numpy as np

from .lines import Size, direction
from .slide import FULL, Slide
from .waves import Waves

OPTICS = ("bright", "dark", "phase", "oblique")
_SHARES = (0.52, 0.1, 0.2, 0.18)
_DIFFRACTING = 0.6  # share of the wild microscopes
# Relative absorption of red, green and blue.
_STAINS = np.array([(1.3, 1, 0.4), (1.25, 0.85, 1), (0.75, 1, 1.3), (0.7, 1.3, 0.8), (1, 1, 1)])


def clouds(rng: np.random.Generator, size: Size, cells: int) -> np.ndarray:
    """(H, W) smooth noise of about unit spread, with `cells` bumps along the width."""
    coarse = rng.standard_normal((max(cells * size[1] // size[0], 2), cells), np.float32)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


@cache
def _noise_tile() -> np.ndarray:
    """Drawing noise for every pixel would cost more than all the rest, so a tile repeats."""
    rng = np.random.default_rng(0)
    shared, own = (rng.standard_normal((251, 241, n), np.float32) for n in (1, 3))
    return 0.9 * shared + 0.4 * own


class Microscope(Protocol):
    def expose(self, rng: np.random.Generator, slide: Slide) -> np.ndarray:
        """An (H, W, 3) RGB image."""


def random_microscope(
    rng: np.random.Generator, diameter: float, girth: float, kind: str | None, wild: bool
) -> Microscope:
    """For bodies `diameter` px long and `girth` px in mean size. Any of OPTICS by default.

    Only a `wild` one may show diffraction, or have a strong colour filter.
    """
    kind = kind or str(rng.choice(OPTICS, p=_SHARES))
    if not wild or rng.random() >= _DIFFRACTING:
        return Optics.random(rng, diameter, kind, wild)
    camera = Camera.random(rng, sharpness=float(np.clip(32 / girth, 0.7, 1.6)))
    camera = replace(camera, noise=0.55 * camera.noise)  # its contrast is lower
    return WaveOptics.random(rng, Waves.random(rng, girth, kind), camera)


@dataclass(frozen=True, eq=False)
class Camera:
    """The flaws that every kind of image shares."""

    blur: float  # px
    fringe: np.ndarray  # px by which red is shifted one way and blue the other
    unevenness: float
    vignette: float
    noise: float  # grey levels

    @classmethod
    def random(cls, rng: np.random.Generator, sharpness: float = 1) -> Self:
        return cls(
            blur=rng.uniform(0.3, 1.1) / sharpness,
            fringe=rng.normal(0, 0.45, 2) * (rng.random() < 0.5) / sharpness,
            unevenness=0.11 * rng.random() ** 1.5,
            vignette=0.35 * rng.random() ** 2,
            noise=0.7 + 6 * rng.random() ** 2,
        )

    def record(self, rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
        height, width = image.shape[:2]
        offsets = np.arange(-int(2 * self.blur) - 2, int(2 * self.blur) + 3)
        channels = []
        for channel, side in zip(cv2.split(image), (1, 0, -1), strict=True):
            kernels = np.exp(-0.5 * ((offsets - side * self.fringe[:, None]) / self.blur) ** 2)
            channels.append(cv2.sepFilter2D(channel, -1, *(kernels.T / kernels.sum(axis=1)).T))
        image = cv2.merge(channels)
        cv2.multiply(image, cv2.resize(self._light(rng), (width, height)), image, 1 / 160)
        tile = np.roll(_noise_tile(), rng.integers(241, size=2), (0, 1))
        tile = cv2.convertScaleAbs(tile, alpha=self.noise, beta=128)
        noise = cv2.copyMakeBorder(tile, 0, height, 0, width, cv2.BORDER_WRAP)[:height, :width]
        return cv2.addWeighted(image, 1, noise, 1, -128)

    def _light(self, rng: np.random.Generator) -> np.ndarray:
        """A small map of the illumination, in which 160 is even light."""
        size = (96, 72)
        x, y = np.meshgrid(*(np.linspace(-1, 1, n) + rng.normal(0, 0.2) for n in size))
        patches = 0.8 * clouds(rng, size, 3) + 0.5 * clouds(rng, size, int(rng.integers(6, 20)))
        light = np.exp(self.unevenness * patches - self.vignette * (x**2 + y**2) / 2)
        tint = np.dstack([clouds(rng, size, 3) for _ in range(3)]) * self.unevenness / 5
        return (160 * light[..., None] * (1 + tint)).clip(0, 255).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Optics:
    """A microscope that gives each layer a colour, as under a wide cone of light."""

    background: np.ndarray  # RGB
    contrasts: np.ndarray  # (3, 3) RGB that a full layer of cytoplasm, wall or dirt adds
    camera: Camera
    halo: float = 0  # grey levels
    halo_width: float = 1  # px
    relief: tuple[float, float] = (0, 0)  # grey levels of oblique light, along x and y
    pigment: tuple[float, float, float] = (1, 1, 1)  # its relative absorption of each colour
    grain: float = 0  # how mottled the cytoplasm is

    @classmethod
    def random(
        cls, rng: np.random.Generator, diameter: float, kind: str, wild: bool = False
    ) -> Self:
        """Optics of one of OPTICS, for bodies `diameter` px long."""
        uniform = rng.uniform
        if kind == "dark":
            level = uniform(5, 65)
            inner, rim, halo = uniform(10, 150), uniform(80, 190), uniform(0, 50)
        elif kind == "phase":
            level = uniform(80, 175)
            inner = level * (-uniform(0.25, 0.65) if rng.random() < 0.75 else uniform(0.15, 0.5))
            rim, halo = -level * uniform(0.45, 0.85), uniform(130, 400)
        else:
            level = uniform(70, 170) if rng.random() < 0.35 else uniform(170, 235)
            if rng.random() < 0.45:  # hyaline: little but the wall shows
                inner, rim = level * uniform(-0.18, 0.1), -level * uniform(0.5, 0.9)
            else:
                inner = -level * uniform(0.18, 0.55)
                rim = inner - level * uniform(0.05, 0.45)
            halo = level * uniform(0.1, 1.5) * (rng.random() < 0.7)
        stain = 1 + (rng.choice(_STAINS) - 1) * uniform(0, 1)
        specks = np.sign(rim) * max(level, 130 * (kind == "dark")) * uniform(0.4, 0.8)
        contrasts = [inner * stain, rim * (1 + stain) / 2, specks * rng.normal(1, 0.1, 3)]
        cast = _cast(rng, wild)
        oblique = level * uniform(0.08, 0.45) * (kind == "oblique")
        return cls(
            background=level * cast,
            contrasts=np.array(contrasts) * cast,
            halo=halo,
            halo_width=max(diameter * uniform(0.018, 0.045), 0.8),
            relief=tuple(oblique * direction(uniform(0, 2 * np.pi))),
            camera=Camera.random(rng, sharpness=float(np.clip(64 / diameter, 0.7, 1.6))),
            pigment=_pigment(rng, kind == "dark"),
            grain=0.5 * rng.random() ** 2 * wild,
        )

    def expose(self, rng: np.random.Generator, slide: Slide) -> np.ndarray:
        colours = np.column_stack([self.contrasts.T / FULL, self.background])
        inner, rim, specks = cv2.split(slide.layers)
        mottled = cv2.multiply(inner, 1 + self.grain * _mottle(rng, slide.size), dtype=cv2.CV_8U)
        image = cv2.transform(cv2.merge([mottled, rim, specks]), colours)
        cover = cv2.add(inner, rim)
        halo = cv2.subtract(cv2.GaussianBlur(cover, (0, 0), self.halo_width), cover)
        x, y = np.divide(self.relief, FULL)
        slopes = np.array([[0, -y, 0], [-x, 0, x], [0, y, 0]], np.float32)
        relief = cv2.filter2D(cover, -1, slopes, delta=128)
        glow = cv2.addWeighted(halo, self.halo / FULL, relief, 1, 0)
        cv2.addWeighted(image, 1, cv2.cvtColor(glow, cv2.COLOR_GRAY2RGB), 1, -128, image)
        return self.camera.record(rng, _tinted(image, slide, self.pigment))


@dataclass(frozen=True, eq=False)
class WaveOptics:
    """A microscope whose light is coherent enough to show diffraction."""

    waves: Waves
    camera: Camera
    # (3, 4): the RGB that the intensity, its two slopes and stray light give.
    colours: np.ndarray
    pigment: tuple[float, float, float]

    @classmethod
    def random(cls, rng: np.random.Generator, waves: Waves, camera: Camera) -> Self:
        light = rng.uniform(80, 225) * _cast(rng, True)
        # Stray light flattens the contrast, and more so in some colours than in others.
        contrast = rng.uniform(0.5, 1.25) * np.exp(rng.normal(0, 0.25 * rng.random() ** 2, 3))
        fringes = np.outer(rng.normal(0, 0.25, 3), rng.normal(0, 1, 2)) * (rng.random() < 0.25)
        colours = np.column_stack([contrast, fringes, 1 - contrast]) * light[:, None]
        if waves.direct == 0:
            colours[:, 3] = light * rng.uniform(0.02, 0.3)
        return cls(waves, camera, colours.astype(np.float32), _pigment(rng, waves.direct == 0))

    def expose(self, rng: np.random.Generator, slide: Slide) -> np.ndarray:
        intensity = self.waves.intensity(slide, _mottle(rng, slide.size))
        slopes = [cv2.Sobel(intensity, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1))]
        image = cv2.transform(cv2.merge([intensity, *slopes]), self.colours)
        image = _tinted(cv2.convertScaleAbs(np.maximum(image, 0)), slide, self.pigment)
        return self.camera.record(rng, image)


def _cast(rng: np.random.Generator, wild: bool) -> np.ndarray:
    """The colour of the light: mostly near white, at times strongly filtered."""
    cast = np.exp(rng.normal(0, 0.4 if wild and rng.random() < 0.18 else 0.1 * rng.random(), 3))
    return cast / cast.max()


def _pigment(rng: np.random.Generator, dark_field: bool) -> tuple[float, float, float]:
    """Brown melanin most often, or else any stain."""
    stain = _STAINS[2] if rng.random() < 0.6 else rng.choice(_STAINS)
    red, green, blue = (1 + (stain - 1) * rng.uniform(0, 1.5)) * (0.15 if dark_field else 1)
    return red, green, blue


def _mottle(rng: np.random.Generator, size: Size) -> np.ndarray:
    return clouds(rng, size, max(int(size[0] / rng.uniform(1.6, 4)), 2))


def _tinted(image: np.ndarray, slide: Slide, pigment: tuple[float, float, float]) -> np.ndarray:
    if not slide.pigment.any():
        return image
    passed = cv2.merge([cv2.exp(-share * slide.pigment) for share in pigment])
    return cv2.multiply(image, passed, dtype=cv2.CV_8U)
