"""Microscope and camera: from the layers of a slide to an RGB image."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from .lines import Size, direction
from .slide import FULL, Slide

OPTICS = ("bright", "dark", "phase")
_SHARES = (0.55, 0.2, 0.25)
# Relative absorption of red, green and blue.
_STAINS = np.array([(1.3, 1, 0.4), (1.25, 0.85, 1), (0.75, 1, 1.3), (0.7, 1.3, 0.8), (1, 1, 1)])


def clouds(rng: np.random.Generator, size: Size, cells: int) -> np.ndarray:
    """(H, W) smooth noise of about unit spread, with `cells` bumps along the width."""
    coarse = rng.standard_normal((max(cells * size[1] // size[0], 2), cells), np.float32)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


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
        # Drawing noise for every pixel would cost more than all the rest, so a tile repeats.
        tile = rng.standard_normal((251, 241, 1), np.float32)
        tile = 0.9 * tile + 0.4 * rng.standard_normal((251, 241, 3), np.float32)
        tile = (128.5 + self.noise * tile).clip(0, 255).astype(np.uint8)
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
    """One microscope, set up once."""

    background: np.ndarray  # RGB
    contrasts: np.ndarray  # (3, 3) RGB that a full layer of cytoplasm, wall or dirt adds
    camera: Camera
    halo: float = 0  # grey levels
    halo_width: float = 1  # px
    relief: tuple[float, float] = (0, 0)  # grey levels of oblique light, along x and y

    @classmethod
    def random(cls, rng: np.random.Generator, diameter: float, kind: str | None = None) -> Self:
        """Optics for bodies `diameter` px long: any of OPTICS, unless `kind` names one."""
        kind = kind or str(rng.choice(OPTICS, p=_SHARES))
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
        cast = np.exp(rng.normal(0, 0.1 * rng.random(), 3))
        cast /= cast.max()
        oblique = level * uniform(0.05, 0.3) * (kind != "dark" and rng.random() < 0.25)
        return cls(
            background=level * cast,
            contrasts=np.array(contrasts) * cast,
            halo=halo,
            halo_width=max(diameter * uniform(0.018, 0.045), 0.8),
            relief=tuple(oblique * direction(uniform(0, 2 * np.pi))),
            camera=Camera.random(rng, sharpness=float(np.clip(64 / diameter, 0.7, 1.6))),
        )

    def expose(self, rng: np.random.Generator, slide: Slide) -> np.ndarray:
        colours = np.column_stack([self.contrasts.T / FULL, self.background])
        image = cv2.transform(slide.layers, colours)
        inner, rim, _ = cv2.split(slide.layers)
        cover = cv2.add(inner, rim)
        halo = cv2.subtract(cv2.GaussianBlur(cover, (0, 0), self.halo_width), cover)
        x, y = np.divide(self.relief, FULL)
        slopes = np.array([[0, -y, 0], [-x, 0, x], [0, y, 0]], np.float32)
        relief = cv2.filter2D(cover, -1, slopes, delta=128)
        glow = cv2.addWeighted(halo, self.halo / FULL, relief, 1, 0)
        cv2.addWeighted(image, 1, cv2.cvtColor(glow, cv2.COLOR_GRAY2RGB), 1, -128, image)
        return self.camera.record(rng, image)
