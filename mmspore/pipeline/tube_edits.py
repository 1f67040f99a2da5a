"""One spore with a tube that a person has pointed at or drawn."""

from dataclasses import replace
from functools import cache

import numpy as np
import shapely

from mmspore.errors import UserError
from mmspore.inference.tracing import with_traced_tubes
from mmspore.records import Objects, Tubes
from mmspore.records.bodies import four_points, nearer_ends, placed_points
from mmspore.records.geometry import box_sizes, clip_boxes, enclosing_box

from .networks import shipped_tracer
from .sources import Pixels

# Pixels of a hand's tremor, which would add to the length.
_TREMOR = 1.0
_tracer = cache(shipped_tracer)


def with_tube(spore: Objects, line: np.ndarray, pixels: Pixels, another: bool) -> Objects:
    """`line` is the tip alone, or the whole course. It replaces the nearest tube, unless `another`.

    A spore of four points has one tube at each end, so there it replaces that end's.
    """
    tubes = spore.tubes or Tubes.pack([()])
    points, body = placed_points(spore).copy(), _body(spore)
    has_ends = np.isfinite(points).all()
    if shapely.Point(line[0]).distance(body) > shapely.Point(line[-1]).distance(body):
        line = line[::-1]
    tip, dropped = shapely.Point(line[-1]), np.zeros(len(tubes.lines), bool)
    if body.contains(tip) and spore.contours and spore.contours.sizes[0]:
        raise UserError("That is inside the spore. Click the tip of its tube.")
    root = np.array(shapely.shortest_line(body.exterior, shapely.Point(line[0])).coords[0])
    if len(dropped) and not another:
        gaps = [shapely.LineString(each).distance(tip) for each in tubes.lines]
        nearest = tubes.roots[np.argmin(gaps)]
        dropped = tubes.roots == nearest
        if len(line) == 1 and min(gaps) < tip.distance(body):
            root = tubes.lines[int(nearest)][0]
    if has_ends:
        end = nearer_ends(points, root[None])[0]
        dropped = nearer_ends(points, tubes.lines.starts)[tubes.roots] == end
        root, points[0, 2 + end] = points[0, end], line[-1]
    if len(line) == 1:
        course = _traced(spore, root, line[0], pixels)
    else:
        course = np.array(shapely.LineString([root, *line]).simplify(_TREMOR).coords)
    places = (~dropped).cumsum() - 1
    tree = [(each, places[up] if up >= 0 else -1) for each, up in tubes[0]]
    tree = [each for each, gone in zip(tree, dropped, strict=True) if not gone]
    keypoints = points if has_ends else spore.keypoints
    redrawn = replace(spore, keypoints=keypoints, tubes=Tubes.pack([[*tree, (course, -1)]]))
    return redrawn.moved(lambda points: points.round(2))


def without_tubes(spore: Objects) -> Objects:
    keypoints = None if spore.keypoints is None else spore.keypoints[:, [0, 1, 0, 1]]
    return replace(spore, keypoints=keypoints, tubes=Tubes.pack([()]))


def _body(spore: Objects) -> shapely.Polygon:
    """Its outline, or else the ellipse in its box."""
    if spore.contours and spore.contours.sizes[0] > 2:
        return shapely.Polygon(spore.contours[0])
    low, high = spore.boxes[0].reshape(2, 2)
    circle = shapely.Point(0, 0).buffer(0.5)
    return shapely.transform(circle, lambda points: points * (high - low) + (low + high) / 2)


def _traced(spore: Objects, root: np.ndarray, tip: np.ndarray, pixels: Pixels) -> np.ndarray:
    """Along the tube that the picture shows, or straight where it shows none."""
    chord = np.array([root, tip])
    heads = four_points(replace(spore, tubes=Tubes.pack([[(chord, -1)]])))[0, :2]
    far = heads[np.linalg.norm(heads - root, axis=1).argmax()]
    # The network need see only the spore and room for its tube to curve.
    image, around = pixels(), enclosing_box(np.vstack([spore.boxes.reshape(2, 2), tip]))
    room = box_sizes(around).max() * np.array([-1, -1, 1, 1])
    x0, y0, x1, y1 = clip_boxes(around + room, *image.shape[1::-1]).astype(int)
    corner, crop = np.array([x0, y0]), np.ascontiguousarray(image[y0:y1, x0:x1])
    asked = replace(spore, keypoints=np.array([[root, far, tip, far]]), tubes=None)
    asked = asked.moved(lambda points: points - corner)
    found = with_traced_tubes(_tracer(), crop, asked, tails_are_final=True).tubes
    return found.lines[0] + corner if found and len(found.lines) else chord
