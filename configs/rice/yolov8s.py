# The rice paper's baseline. The paper gives Adam at 0.01; the rest is YOLO's default recipe.
_base_ = [
    "../_base_/models/yolo.py",
    "../_base_/datasets/detection.py",
    "../_base_/schedules/yolo_100e.py",
    "../_base_/default_runtime.py",
]

data = dict(simulated=dict(kind="stems"))
# The cavity lies inside the stem's outline, so boxes only suppress those of their own class.
measuring = dict(nms_iou=0.7, nested=True)

model = dict(bbox_head=dict(num_classes=4))

optim_wrapper = dict(
    optimizer=dict(_delete_=True, type="Adam", lr=0.01, betas=(0.937, 0.999), weight_decay=5e-4 / 4)
)
