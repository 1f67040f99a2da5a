"""Crops of germinated spores for top-down MMPose models."""

from typing import Any, ClassVar

import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmengine.structures import InstanceData
from mmpose.structures import PoseDataSample

from mmspore.inference.spec import ModelSpec
from mmspore.inference.views import crop_around, crop_scales
from mmspore.io.images import read_image
from mmspore.records import KEYPOINT_NAMES
from mmspore.records.geometry import box_centres, box_sizes
from mmspore.registry import DATASETS, TRANSFORMS
from mmspore.simulation.lines import rotation

from .base import FieldDataset, ImageCache
from .sizes import keypoint_spores


@DATASETS.register_module()
class KeypointDataset(FieldDataset):
    """With a pipeline, a sample is one spore."""

    # For MMPose's inference functions and visualizer.
    METAINFO: ClassVar[dict] = dict(
        dataset_name="spores",
        keypoint_info={
            index: dict(name=name, id=index, color=[255, 160 * (index // 2), 0], type="", swap="")
            for index, name in enumerate(KEYPOINT_NAMES)
        },
        skeleton_info={
            index: dict(link=[KEYPOINT_NAMES[end] for end in ends], id=index, color=[0, 200, 255])
            for index, ends in enumerate([(0, 1), (0, 2), (1, 3)])
        },
        joint_weights=[1.0] * len(KEYPOINT_NAMES),
        sigmas=[0.05] * len(KEYPOINT_NAMES),
    )

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.samples: list[dict] = [dict(field=field) for field in self.fields]
        if self.pipeline.transforms:
            self.samples = [
                dict(field=field, box=box, points=points)
                for field in self.fields
                if (spores := keypoint_spores(field, self.spec.germinated)).keypoints is not None
                for box, points in zip(spores.boxes, spores.keypoints, strict=True)
            ]

    def __len__(self) -> int:
        return len(self.samples)

    def get_data_info(self, index: int) -> dict[str, Any]:
        return dict(self.samples[index], spec=self.spec)


@TRANSFORMS.register_module()
class SporeCrop(BaseTransform):
    """The crop that measuring would take, turned, mirrored, zoomed and shifted at random.

    `shift` is a share of the box's diagonal. Mirroring swaps no points: the ends are
    interchangeable. A point that leaves the crop gets weight 0.
    """

    def __init__(
        self,
        degrees: float = 0,
        flip: float = 0,
        scale: tuple[float, float] = (1, 1),
        shift: float = 0,
        cache_megabytes: float = 2000,
    ) -> None:
        self.degrees, self.flip, self.scale, self.shift = degrees, flip, scale, shift
        self.cache = ImageCache(cache_megabytes)

    def transform(self, results: dict) -> dict:
        field, box, spec = results["field"], results["box"], results["spec"]
        image = self.cache.get(field.image, lambda: read_image(field.image))
        size = np.array(spec.input_size[::-1])
        angle = np.radians(np.random.uniform(-self.degrees, self.degrees))
        linear = rotation(angle).T
        linear *= np.where(np.random.rand(2) < self.flip, -1, 1)
        linear *= crop_scales(box, spec) * np.exp(np.random.uniform(*np.log(self.scale)))
        reach = self.shift * np.linalg.norm(box_sizes(box))
        centre = box_centres(box) + np.random.uniform(-reach, reach, 2)
        points = ((results["points"] - centre) @ linear.T + size / 2)[None].astype(np.float32)
        return dict(
            img=crop_around(image, centre, linear, spec.input_size)[..., ::-1].copy(),  # BGR
            img_path=str(field.path),
            input_size=tuple(size),
            keypoints=points,
            transformed_keypoints=points,
            keypoints_visible=((points >= 0) & (points < size)).all(-1).astype(np.float32),
        )


@TRANSFORMS.register_module()
class BoxCrop(BaseTransform):
    """For MMPose's inference functions: the crop that measuring takes round a `bbox`."""

    def __init__(self, spec: dict) -> None:
        self.spec = ModelSpec.from_dict(spec, "the test pipeline")

    def transform(self, results: dict) -> dict:
        box, size = np.asarray(results["bbox"][0, :4], float), self.spec.input_size
        centre, scale = box_centres(box), crop_scales(box, self.spec)
        crop = crop_around(results["img"], centre, scale * np.eye(2), size)
        placing = dict(input_center=centre, input_scale=np.array(size[::-1]) / scale)
        return dict(results, img=crop, input_size=size[::-1], **placing)


@TRANSFORMS.register_module()
class PackKeypoints(BaseTransform):
    """In place of GenerateTarget and PackPoseInputs, for heads that make their own targets."""

    def transform(self, results: dict) -> dict:
        sample = PoseDataSample()
        sample.gt_instance_labels = InstanceData(
            keypoints=torch.from_numpy(results["transformed_keypoints"]),
            keypoint_weights=torch.from_numpy(results["keypoints_visible"]),
        )
        return dict(inputs=torch.from_numpy(results["img"]).permute(2, 0, 1), data_samples=sample)
