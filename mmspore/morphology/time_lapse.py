"""The frames of one series, each mended by what the others show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mmspore.assay.histories import first_germinated
from mmspore.records import NO_TRACK, Field, Objects, Tubes, in_classes
from mmspore.records.classes import are_spores
from mmspore.records.geometry import box_centres
from mmspore.records.lines import Tree

from .regrowth import regrow
from .tracks import Links, link_frames

# The spores are taken from the first frame that has this share of the first few frames' number.
_FIRST_SHARE, _FIRST_FRAMES = 0.5, 5
# In bodies. A spore that has moved further has taken its tubes along.
_STILL = 0.3


@dataclass(frozen=True, eq=False)
class Followed:
    frames: list[Objects]
    # (F, 2) how far the scene has moved since the first frame, in px.
    drift: np.ndarray
    # The usual share of a frame's spores that lie where they lay in the frame before.
    steadiness: float


def follow_spores(
    frames: Sequence[Field], germinated: Sequence[str], ignored: Sequence[str] = ()
) -> Followed:
    """Number the first frame's spores from 1, and find them in the others.

    Later arrivals get no track: by then they cannot be told from a swollen tip or a knot of tubes,
    and it is not known when they germinated.
    """
    sets = [field.objects for field in frames]
    grown = [in_classes(field.classes, germinated)[field.objects.labels] for field in frames]
    links = link_frames(sets, grown)
    count = max(int(tracks.max(initial=-1)) for tracks in links.tracks) + 1
    calls, sure = np.full((count, len(frames)), np.nan), np.zeros((count, len(frames)), bool)
    trees = _Trees(links)
    for frame, (field, tracks) in enumerate(zip(frames, links.tracks, strict=True)):
        if field.objects.by_person is not None:
            sure[tracks, frame] = field.objects.by_person
        final = sure[tracks, frame] | (field.origin != "predicted")
        calls[tracks, frame] = trees.settle(frame, field.objects, grown[frame], final)
    first = first_germinated(calls, sure)

    spores = [are_spores(field.classes, ignored)[field.objects.labels] for field in frames]
    sizes = np.array([mask.sum() for mask in spores[:_FIRST_FRAMES]])
    start = int((sizes >= _FIRST_SHARE * np.median(sizes)).argmax())
    numbers = np.full(count, NO_TRACK)
    numbers[links.tracks[start][spores[start]]] = np.arange(1, sizes[start] + 1)
    mended = []
    for frame, (field, tracks) in enumerate(zip(frames, links.tracks, strict=True)):
        called = first[tracks] <= frame
        objects = _relabelled(field, germinated, ignored, spores[frame] & (called != grown[frame]))
        objects = trees.mended(frame, objects, called)
        own = spores[frame] & (frame >= start)
        mended.append(replace(objects, tracks=np.where(own, numbers[tracks], NO_TRACK)))
    return Followed(mended, links.drift, links.steadiness)


class _Trees:
    """Every track's tubes in every frame, in bodies and without the drift."""

    def __init__(self, links: Links) -> None:
        self._links = links
        self._settled: list[dict[int, Tree]] = []
        # Each track's latest tubes, and where its body lay when they were first drawn.
        self._latest: dict[int, Tree] = {}
        self._anchors: dict[int, np.ndarray] = {}

    def settle(
        self, frame: int, objects: Objects, grown: np.ndarray, final: np.ndarray
    ) -> np.ndarray:
        """(N,) whether each spore has a tube of its own. Those in `final` keep what they have."""
        links, tracks = self._links, self._links.tracks[frame].tolist()
        if objects.tubes is None:
            self._settled.append({})
            return grown
        objects = objects.moved(lambda points: (points - links.drift[frame]) / links.body)
        assert objects.tubes is not None
        places = box_centres(objects.boxes)
        found = {t: tree for t, tree, own in zip(tracks, objects.tubes, grown, strict=True) if own}
        for track, place in zip(tracks, places, strict=True):
            if np.linalg.norm(self._anchors.get(track, np.inf) - place) > _STILL:
                self._anchors[track] = place
                self._latest.pop(track, None)
        settled = {} if final.all() else regrow(self._latest, found, places)
        settled |= {
            t: found.get(t, []) for t, is_final in zip(tracks, final, strict=True) if is_final
        }
        self._latest |= {track: tree for track, tree in settled.items() if tree}
        self._settled.append(settled)
        # A call stands without a tube if none could be traced, but not if it was another's.
        return np.array([bool(settled.get(t)) or found.get(t) == [] for t in tracks], bool)

    def mended(self, frame: int, objects: Objects, called: np.ndarray) -> Objects:
        if objects.tubes is None:
            return objects
        links, settled = self._links, self._settled[frame]
        pairs = zip(links.tracks[frame].tolist(), called, strict=True)
        tubes = Tubes.pack([settled.get(track, []) if own else [] for track, own in pairs])
        tubes = tubes.moved(lambda points: (points * links.body + links.drift[frame]).round(2))
        if (points := objects.keypoints) is not None:
            # Tails that one frame placed would overrule the lines.
            points = points.copy()
            points[(tubes.tips > 0) | ~called, 2:] = np.nan
        return replace(objects, tubes=tubes, keypoints=points)


def _relabelled(
    field: Field, germinated: Sequence[str], ignored: Sequence[str], changed: np.ndarray
) -> Objects:
    """The objects, with those in `changed` moved to the other side."""
    objects, grown = field.objects, in_classes(field.classes, germinated)
    dormant = ~grown & are_spores(field.classes, ignored)
    other = np.where(grown[objects.labels], dormant.argmax(), grown.argmax())
    return replace(objects, labels=np.where(changed, other, objects.labels))
