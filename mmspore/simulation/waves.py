"""Light through a slide as a wave: refraction, defocus and the ways of making phase visible."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from scipy import fft

from .lines import direction
from .slide import FULL, Slide
from .species import log_uniform


@dataclass(frozen=True, eq=False)
class Waves:
    """Fresnel propagation through two planes, and then through the objective's pupil.

    Frequencies are in cycles a pixel. A defocus is the distance times the wavelength, in px².
    """

    phase: float  # radians for a pixel of optical path
    wall_phase: float  # radians
    wall_absorbance: float
    absorbance: float  # of the cytoplasm
    grain: float  # radians by which the cytoplasm is mottled
    defocus: float
    depth: float  # the far plane's defocus, from the near one
    aperture: float
    slant: np.ndarray  # (2,) how far oblique light shifts the pupil, in apertures
    direct: complex  # what happens to undiffracted light: 1 in bright field, 0 in dark field
    ring: float  # the frequency below which light counts as undiffracted

    @classmethod
    def random(cls, rng: np.random.Generator, girth: float, kind: str) -> Self:
        """For bodies of `girth` px."""
        uniform, unit = rng.uniform, girth / 20
        direct = {"phase": 1j * uniform(0.4, 0.9), "dark": 0}.get(kind, 1)
        retardation = log_uniform(rng, *((0.7, 4.5) if kind == "phase" else (1.2, 9)))
        slant = direction(uniform(0, 2 * np.pi)) * uniform(0.4, 1.2) * (kind == "oblique")
        return cls(
            phase=retardation / girth,
            wall_phase=uniform(0, 0.5),
            wall_absorbance=uniform(0.08, 0.55),
            absorbance=0.2 * rng.random() ** 2,
            grain=0.45 * rng.random() ** 2,
            defocus=unit**2 * rng.choice((-1, 1)) * log_uniform(rng, 2.5, 22 if direct == 1 else 8),
            depth=unit**2 * rng.choice((-1, 1)) * log_uniform(rng, 25, 120),
            aperture=log_uniform(rng, 0.16, 0.5) / unit,
            slant=slant,
            direct=direct,
            ring=log_uniform(rng, 0.008, 0.06) / unit,
        )

    def intensity(self, slide: Slide, mottle: np.ndarray) -> np.ndarray:
        """(H, W) float32, which is 1 on an empty slide, or 0 in dark field."""
        inner, rim, specks = (layer * np.float32(1 / FULL) for layer in cv2.split(slide.layers))
        phase = self.phase * slide.near + self.wall_phase * rim + self.grain * inner * mottle
        absorbed = self.wall_absorbance * rim + self.absorbance * inner + 0.5 * specks
        # The margin keeps light that leaves at one edge from coming back in at the other.
        height, width = phase.shape
        margins = [(8, fft.next_fast_len(side + 16) - side - 8) for side in phase.shape]
        wave = np.pad(_wave(phase, cv2.exp(-absorbed)), margins, "edge")
        y, x = (fft.fftfreq(side).astype(np.float32) for side in wave.shape)

        def transfer(defocus: float, slant: np.ndarray, aperture: float) -> np.ndarray:
            """A Gaussian pupil and a defocus both split into a factor for each axis."""
            across, down = (
                np.exp(-1j * np.pi * defocus * f**2 - f / aperture * (f / aperture - 2 * shift))
                for f, shift in zip((x, y), slant, strict=True)
            )
            return np.outer(down.astype(np.complex64), across.astype(np.complex64))

        if slide.far.any():
            below = np.pad(_wave(self.phase * slide.far, np.ones_like(phase)), margins, "edge")
            # Fringes from so far away wash out, as the light is only partly coherent.
            blurred = transfer(self.depth, np.zeros(2), 1.2 / abs(self.depth) ** 0.5)
            wave *= fft.ifft2(fft.fft2(below) * blurred)
        spectrum = fft.fft2(wave) * transfer(self.defocus, self.slant, self.aperture)
        if self.direct != 1:
            spectrum *= 1 + np.complex64(self.direct - 1) * transfer(0, np.zeros(2), self.ring)
        light = np.abs(fft.ifft2(spectrum)[8 : 8 + height, 8 : 8 + width]) ** 2
        light /= abs(self.direct) ** 2 or 0.5
        # A camera's response bends, or the foci of round cells would all be burnt out.
        return np.asarray(1.4 * light / (1 + 0.4 * light), np.float32)


def _wave(phase: np.ndarray, amplitude: np.ndarray) -> np.ndarray:
    return cv2.merge(cv2.polarToCart(amplitude, phase)).view(np.complex64)[..., 0]
