"""Fields for detectors: cached uint8 crops for ours, MMDetection's own samples for stock ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmcv.transforms import BaseTransform

from mmspore.inference.spec import ModelSpec
from mmspore.inference.views import crop_around, input_scale, pad_for_network, pad_to, resample
from mmspore.io.images import read_image
from mmspore.records import Field
from mmspore.records.geometry import box_areas, box_centres, box_sizes, clip_boxes
from mmspore.registry import DATASETS, FUNCTIONS, TRANSFORMS
from mmspore.simulation.lines import rotation

from .base import FieldDataset, ImageCache
from .sizes import given_or_labelled

# Zooms at which nothing in a crop may pass for a spore.
OFF_SCALE_ZOOMS = ((0.12, 0.25), (3, 6))


@DATASETS.register_module()
class DetectionDataset(FieldDataset):
    """For a tiled model, each field comes with the length of its bodies, as labelled."""

    def __init__(self, data: dict, **options: Any) -> None:
        super().__init__(data, **options)
        self.diameter_is_given = bool(data.get("diameter"))
        self.diameters: list[float | None] = [None] * len(self.fields)
        if self.spec.mode == "tiled" and self.fields:
            self.diameters = given_or_labelled(data, self.fields, self.spec.germinated).tolist()

    def get_data_info(self, index: int) -> dict[str, Any]:
        return dict(super().get_data_info(index), img_id=index, diameter=self.diameters[index])


@TRANSFORMS.register_module()
class CachedCrop(BaseTransform):
    """A field at the model's scale: letterboxed for a `whole` model, cropped for a `tiled` one.

    A crop is `size` px square, zoomed by a factor within `scale` and stretched by up to
    `stretch`. The share `near_objects` of crops is taken round an object, the rest anywhere.
    The share `turned` is rotated freely, which suits only round objects: a box is taken to hold
    an upright ellipse. The share `off_scale` is zoomed far off and has no objects, so that the
    search for a user's scale finds the model silent at the wrong ones.
    """

    def __init__(
        self,
        size: int = 256,
        scale: tuple[float, float] = (1, 1),
        stretch: float = 1,
        near_objects: float = 0.8,
        turned: float = 0,
        off_scale: float = 0,
        cache_megabytes: float = 2000,
    ) -> None:
        self.size, self.scale, self.stretch, self.near_objects = size, scale, stretch, near_objects
        self.turned, self.off_scale = turned, off_scale
        self.cache = ImageCache(cache_megabytes)

    def transform(self, results: dict) -> dict:
        field: Field = results["field"]
        spec: ModelSpec = results["spec"]
        scale = input_scale(spec, field.width, field.height, results.get("diameter"))
        view = self.cache.get(
            field.image, lambda: resample(read_image(field.image), scale, spec.mode)[0]
        )
        extent = np.array(view.shape[1::-1])
        boxes = field.objects.boxes * np.tile(extent / (field.width, field.height), 2)
        labels = field.objects.labels
        if spec.mode == "whole":
            view, origin = pad_to(view, *spec.input_size)
            return dict(image=view, boxes=boxes + origin, labels=labels, partial=field.partial)

        zooms, partial = self.scale, field.partial
        if np.random.rand() < self.off_scale:
            zooms = OFF_SCALE_ZOOMS[np.random.randint(len(OFF_SCALE_ZOOMS))]
            boxes, labels, partial = boxes[:0], labels[:0], False
        stretch = self.stretch ** np.random.uniform(-0.5, 0.5)
        zoom = np.exp(np.random.uniform(*np.log(zooms))) * np.array([stretch, 1 / stretch])
        centre = self._choose_centre(boxes, extent, self.size / zoom)
        angle = np.random.uniform(-np.pi / 4, np.pi / 4) * (np.random.rand() < self.turned)
        linear = rotation(angle).T * zoom
        middles = (box_centres(boxes) - centre) @ linear.T + self.size / 2
        halves = np.sqrt((box_sizes(boxes) / 2) ** 2 @ linear.T**2)
        boxes = np.hstack([middles - halves, middles + halves])
        clipped = clip_boxes(boxes, self.size, self.size)
        in_view = box_areas(clipped) > 0.4 * box_areas(boxes)
        crop = crop_around(view, centre, linear, (self.size, self.size))
        return dict(image=crop, boxes=clipped[in_view], labels=labels[in_view], partial=partial)

    def _choose_centre(self, boxes: np.ndarray, extent: np.ndarray, side: np.ndarray) -> np.ndarray:
        centre = np.random.uniform(0, extent)
        if len(boxes) and np.random.rand() < self.near_objects:
            chosen = boxes[np.random.randint(len(boxes))]
            centre = box_centres(chosen) + side * np.random.uniform(-0.35, 0.35, 2)
        # Measuring pads an image's edge with a strip of grey, so crops overhang it a little too.
        inset = np.minimum(side / 2 - np.random.uniform(-8, 16), extent / 2)
        return centre.clip(inset, extent - inset)


@FUNCTIONS.register_module()
def pad_targets(samples: Sequence[dict]) -> dict[str, torch.Tensor]:
    """Collate `CachedCrop` samples for `BatchPreprocessor`."""
    counts = np.array([len(sample["boxes"]) for sample in samples])
    valid = np.arange(max(1, counts.max())) < counts[:, None]
    boxes, labels = np.zeros((*valid.shape, 4), np.float32), np.zeros(valid.shape, np.int64)
    boxes[valid] = np.concatenate([sample["boxes"] for sample in samples])
    labels[valid] = np.concatenate([sample["labels"] for sample in samples])
    images = np.stack([sample["image"] for sample in samples])
    batch = dict(images=images, boxes=boxes, labels=labels, valid=valid)
    if any(partial := [sample.get("partial", False) for sample in samples]):
        batch["partial"] = np.array(partial)
    return {name: torch.from_numpy(values) for name, values in batch.items()}


@TRANSFORMS.register_module()
class LoadField(BaseTransform):
    """In place of LoadImageFromFile, so that stock pipelines see images as measuring does."""

    def transform(self, results: dict) -> dict:
        field: Field = results["field"]
        shape = (field.height, field.width)
        labelled = zip(field.objects.boxes.tolist(), field.objects.labels.tolist(), strict=True)
        return dict(
            img=read_image(field.image)[..., ::-1].copy(),  # MMLab pipelines are BGR
            img_id=results["img_id"],
            img_path=str(field.path),
            img_shape=shape,
            ori_shape=shape,
            instances=[dict(bbox=box, bbox_label=label, ignore_flag=0) for box, label in labelled],
        )


@TRANSFORMS.register_module()
class ModelView(BaseTransform):
    """For MMDetection's inference functions: the image as measuring shows it to a `DenseDetector`.

    A tiled model takes it in one piece, with bodies taken to be `diameter` px long, or as long as
    in training.
    """

    META_KEYS = (
        "img_path",
        "ori_shape",
        "img_shape",
        "scale_factor",
        "origin",
        "nms_iou",
        "nested",
    )

    def __init__(self, spec: dict, diameter: float | None = None) -> None:
        self.spec, self.diameter = ModelSpec.from_dict(spec, "the test pipeline"), diameter

    def transform(self, results: dict) -> dict:
        image, spec = results["img"], self.spec
        scale = input_scale(spec, image.shape[1], image.shape[0], self.diameter)
        view, factors = resample(image, scale, spec.mode)
        view, origin = pad_for_network(view, spec)
        placing = dict(img_shape=view.shape[:2], scale_factor=tuple(factors[:2]), origin=origin)
        return dict(results, img=view, **placing, nms_iou=spec.nms_iou, nested=spec.nested)
