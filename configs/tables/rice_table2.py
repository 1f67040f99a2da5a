_base_ = "_base_/rice.py"

title = "Rice, Table 2: base detectors"
rows = {
    "SSD": "rice/ssd.py",
    "RetinaNet": "rice/retinanet.py",
    "Faster R-CNN": "rice/faster_rcnn.py",
    "YOLOv8": "rice/yolov8s.py",
    "Compact": "rice/compact.py",
}
classes = ["small", "in", "big", "out"]
columns = ["precision", "recall", "F1"]
figures = ["overlays"]
notes = [
    "Scores are at the threshold that validation chose.",
]
published = """
model, class, precision, recall, F1
SSD, small, 0.9718, 0.3639, 0.53
SSD, in, 0.60, 0.0674, 0.12
SSD, big, 0.989, 0.3253, 0.49
SSD, out, 0, 0, 0
RetinaNet, small, 0.9708, 0.3249, 0.49
RetinaNet, in, 0, 0, 0
RetinaNet, big, 0.9795, 0.3109, 0.47
RetinaNet, out, 0, 0, 0
Faster R-CNN, small, 0.9149, 0.4323, 0.59
Faster R-CNN, in, 0.50, 0.2584, 0.34
Faster R-CNN, big, 0.9741, 0.3664, 0.53
Faster R-CNN, out, 0, 0, 0
YOLOv8, small, 0.61, 0.57, 0.59
YOLOv8, in, 0.991, 1, 0.99
YOLOv8, big, 0.836, 0.849, 0.84
YOLOv8, out, 0.991, 1, 0.99
"""
