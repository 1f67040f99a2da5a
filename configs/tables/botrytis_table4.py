_base_ = "_base_/botrytis.py"

title = "Botrytis, Table 4: detectors on the blended test images"
rows = {
    "YOLOv8": "botrytis/yolov8l.py",
    "YOLO11": "botrytis_yolo11l.py",
    "RetinaNet": "botrytis/retinanet.py",
    "Compact": "botrytis/compact.py",
}
classes = "all"
columns = ["precision", "recall", "F1", "IoU", "AP50", "mAP50", "seconds"]
figures = ["history", "confusion"]
notes = [
    "Precision, recall and F1 are at the threshold that validation chose. IoU is the mean over "
    "true positives.",
    "Times are medians over up to 10 test images, one at a time, after a warm-up and without "
    "reading files. Every row runs in plain PyTorch; the benchmark command times the faster "
    "runtimes. The paper's are on a T4.",
]
published = """
model, class, precision, recall, F1, IoU, AP50, mAP50, seconds
YOLOv8, G, 0.958, 0.988, 0.973, 0.920, 0.989, 0.992, 0.1556
YOLOv8, NG, 0.973, 0.995, 0.986, 0.913, 0.995, 0.992, 0.1556
YOLO11, G, 0.977, 0.998, 0.988, 0.968, 0.998, 0.997, 0.1443
YOLO11, NG, 0.995, 0.995, 0.995, 0.950, 0.995, 0.997, 0.1443
RetinaNet, G, 0.934, 0.990, 0.966, 0.913, 0.995, 0.997, 3.83
RetinaNet, NG, 0.922, 0.995, 0.957, 0.884, 0.999, 0.997, 3.83
"""
