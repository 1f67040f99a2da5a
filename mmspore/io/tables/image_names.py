"""The images that a sheet's cell stands for: a path, a folder or a pattern."""

import fnmatch
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath, PureWindowsPath

from .cells import first_few, folded

_WILDCARD = re.compile(r"\*\*/|[*?]|\[!?\]?[^\]]*\]")
_PIECE_LENGTH = 6


class ImageFinder:
    def __init__(self, images: Mapping[str, Path], sheet_folder: Path) -> None:
        self._sheet_folder = sheet_folder
        self._exact, self._loose = _Spellings(), _Spellings()
        for name, path in images.items():
            below = PurePosixPath(unicodedata.normalize("NFC", name))
            self._exact.add(name, {str(p): str(p) for p in [below, *below.parents]})
            full = PurePosixPath(posixpath.normpath(folded(path.absolute().as_posix())))
            folders = list(full.parents)[: len(below.parts)]
            for place, spelt in [(full, full.with_suffix("")), *((p, p) for p in [full, *folders])]:
                endings = (posixpath.join(*spelt.parts[n:]) for n in range(len(spelt.parts)))
                self._loose.add(name, dict.fromkeys(endings, str(place)))

    def find(self, text: str) -> list[str]:
        """Raises ValueError if `text` could be either of two files or folders."""
        pattern = posixpath.normpath(text.replace("\\", "/"))
        beside_sheet = posixpath.normpath(posixpath.join(self._sheet_folder.as_posix(), pattern))
        tries = [(self._exact, pattern)]
        tries += [(self._loose, folded(beside_sheet)), (self._loose, folded(pattern))]
        if PureWindowsPath(pattern).root:  # perhaps written on another computer
            parts = pattern.split("/")
            tries += [(self._exact, "/".join(parts[start:])) for start in range(1, len(parts))]
        for spellings, key in tries:
            if places := spellings.places.get(key):
                if len(places) > 1:
                    examples = first_few((names[0] for names in places.values()), 3)
                    raise ValueError(f"{text} is ambiguous ({examples}). Give more of its path.")
                return next(iter(places.values()))
        for spellings, key in tries if _WILDCARD.search(pattern) else ():
            if names := spellings.matching(key):
                return names
        return []


class _Spellings:
    """The ways to write each image, or a folder that holds it."""

    def __init__(self) -> None:
        # From a spelling to the files or folders so written, and their images.
        self.places: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        self._of_image: dict[str, list[str]] = defaultdict(list)
        self._pieces: dict[int, dict[str, set[str]]] = {}

    def add(self, name: str, places: Mapping[str, str]) -> None:
        for spelling, place in places.items():
            self.places[spelling][place].append(name)
        self._of_image[name] += places.keys() - {"."}

    def matching(self, pattern: str) -> list[str]:
        if not (candidates := self._candidates(pattern)):
            return []
        matches = re.compile(fnmatch.translate(pattern.replace("**/", "*"))).match
        depth = None if "**" in pattern else pattern.count("/")  # only ** reaches across folders
        return sorted(
            name
            for name in candidates
            if any(depth in (None, s.count("/")) and matches(s) for s in self._of_image[name])
        )

    def _candidates(self, pattern: str) -> Collection[str]:
        """The images that hold the pattern's plain text, so that a row need not try them all."""
        holders = []
        for text in filter(None, _WILDCARD.split(pattern)):
            length = min(len(text), _PIECE_LENGTH)
            index = self._index(length)
            holders += [index.get(piece, set()) for piece in _pieces(text, length)]
        holders.sort(key=len)
        return set.intersection(*holders) if holders else self._of_image

    def _index(self, length: int) -> dict[str, set[str]]:
        if length not in self._pieces:
            index = self._pieces[length] = defaultdict(set)
            for name, spellings in self._of_image.items():
                # Every other spelling is a part of the longest.
                for piece in _pieces(max(spellings, key=len), length):
                    index[piece].add(name)
        return self._pieces[length]


def _pieces(text: str, length: int) -> list[str]:
    return [text[at : at + length] for at in range(len(text) - length + 1)]
