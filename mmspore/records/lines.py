"""Ragged lines as flat arrays with offsets: outlines, and trees of tubes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self, overload

import numpy as np

Selection = np.ndarray | slice | list[int]
# One object's tubes: each line's (P, 2) points and its parent.
Tree = list[tuple[np.ndarray, int]]


@dataclass(frozen=True, eq=False)
class Lines:
    """Polylines of any lengths. `lines[i]` is the (P, 2) points of one, perhaps none."""

    points: np.ndarray
    # (L + 1,) line i is points[offsets[i] : offsets[i + 1]].
    offsets: np.ndarray

    @classmethod
    def pack(cls, lines: Sequence[np.ndarray | None] | np.ndarray) -> Self:
        parts = [np.reshape(() if line is None else line, (-1, 2)) for line in lines]
        return cls(np.concatenate([np.empty((0, 2)), *parts]), _offsets([len(p) for p in parts]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @overload
    def __getitem__(self, index: int) -> np.ndarray: ...
    @overload
    def __getitem__(self, index: Selection) -> Self: ...
    def __getitem__(self, index: int | Selection) -> np.ndarray | Self:
        if not isinstance(index, int | np.integer):
            rows, offsets = _gather(self.offsets, index)
            return type(self)(self.points[rows], offsets)
        index = range(len(self))[index]
        return self.points[self.offsets[index] : self.offsets[index + 1]]

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        sizes = np.concatenate([part.sizes for part in parts])
        return cls(np.concatenate([part.points for part in parts]), _offsets(sizes))

    def moved(self, move: Callable[[np.ndarray], np.ndarray]) -> Self:
        """`move` maps (P, 2) points to their new places."""
        return replace(self, points=move(self.points))

    @property
    def sizes(self) -> np.ndarray:
        """(L,) the number of points in each."""
        return np.diff(self.offsets)

    @property
    def lengths(self) -> np.ndarray:
        """(L,) from the first point to the last, along the line."""
        owners = _owners(self.offsets)
        steps = np.linalg.norm(np.diff(self.points, axis=0), axis=1) * (np.diff(owners) == 0)
        return np.bincount(owners[1:], steps, len(self)).astype(float)

    @property
    def starts(self) -> np.ndarray:
        """(L, 2), of lines that all have points."""
        return self.points[self.offsets[:-1]]

    @property
    def ends(self) -> np.ndarray:
        return self.points[self.offsets[1:] - 1]


@dataclass(frozen=True, eq=False)
class Tubes:
    """For each object a tree of centre lines, every one of which ends in a tip.

    A tube is a line that leaves the body's wall, with all that forks from it. `tubes[i]` is one
    object's list of (points, parent), as `pack` takes it.
    """

    lines: Lines
    # (L,) -1 for a line that leaves the body; else the line that it forks from, counted within
    # its object. A parent comes before its branches.
    parents: np.ndarray
    # (N + 1,) object i has lines offsets[i] to offsets[i + 1].
    offsets: np.ndarray

    @classmethod
    def pack(cls, trees: Sequence[Sequence[tuple[np.ndarray, int]]]) -> Self:
        for tree in trees:
            for number, (points, parent) in enumerate(tree):
                if len(points) < 2 or not -1 <= parent < number:
                    raise ValueError("a tube's line needs two points, and its parent before it")
        return cls(
            Lines.pack([points for tree in trees for points, _ in tree]),
            np.array([parent for tree in trees for _, parent in tree], np.int64),
            _offsets([len(tree) for tree in trees]),
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @overload
    def __getitem__(self, index: int) -> Tree: ...
    @overload
    def __getitem__(self, index: Selection) -> Self: ...
    def __getitem__(self, index: int | Selection) -> Tree | Self:
        if not isinstance(index, int | np.integer):
            rows, offsets = _gather(self.offsets, index)
            return type(self)(self.lines[rows], self.parents[rows], offsets)
        index = range(len(self))[index]
        own = range(self.offsets[index], self.offsets[index + 1])
        return [(self.lines[line], int(self.parents[line])) for line in own]

    def __iter__(self) -> Iterator[Tree]:
        return (self[index] for index in range(len(self)))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(
            Lines.concatenate([part.lines for part in parts]),
            np.concatenate([part.parents for part in parts]),
            _offsets(np.concatenate([part.tips for part in parts])),
        )

    def moved(self, move: Callable[[np.ndarray], np.ndarray]) -> Self:
        return replace(self, lines=self.lines.moved(move))

    @property
    def tips(self) -> np.ndarray:
        """(N,) the number of each object's lines."""
        return np.diff(self.offsets)

    @property
    def owners(self) -> np.ndarray:
        """(L,) each line's object."""
        return _owners(self.offsets)

    @property
    def roots(self) -> np.ndarray:
        """(L,) the line by which each line's tube leaves the body."""
        above = self.parents + self.offsets[self.owners]
        roots = np.where(self.parents < 0, np.arange(len(above)), above)
        while (roots[roots] != roots).any():
            roots = roots[roots]
        return roots

    @property
    def lengths(self) -> np.ndarray:
        """(N,) along all of each object's lines."""
        return np.bincount(self.owners, self.lines.lengths, len(self)).astype(float)


def _offsets(sizes: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def _owners(offsets: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def _gather(offsets: np.ndarray, selection: Selection) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the selected groups, and their new offsets."""
    starts, sizes = offsets[:-1][selection], np.diff(offsets)[selection]
    new = _offsets(sizes)
    return np.arange(new[-1]) + np.repeat(starts - new[:-1], sizes), new
