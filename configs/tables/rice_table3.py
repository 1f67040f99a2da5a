_base_ = "_base_/rice.py"

title = "Rice, Table 3: YOLO variants"
rows = {
    "YOLOv8": "rice/yolov8s.py",
    "SOD-YOLO": "rice/sod_yolo.py",
    "ASF-YOLO": "rice/asf_yolo.py",
    "Subtle-YOLO": "rice/subtle_yolo.py",
    "Rice-SVBDete": "rice_svbdete.py",
    "Compact": "rice/compact.py",
}
score_class = "small"
columns = ["precision", "recall", "AP50", "AP50_95", "dice", "jaccard"]
figures = ["overlays"]
notes = [
    "Dice is F1 and IoU is F1 / (2 - F1), as in every row of the paper. They are not overlaps "
    "of masks.",
]
row_notes = {
    name: f"{name} is an approximation on YOLOv8s, as the paper gives no settings for it."
    for name in ("SOD-YOLO", "ASF-YOLO", "Subtle-YOLO")
}
published = """
model, precision, recall, AP50, AP50_95, dice, jaccard
YOLOv8, 0.61, 0.57, 0.501, 0.187, 0.589, 0.418
SOD-YOLO, 0.781, 0.769, 0.715, 0.237, 0.775, 0.633
ASF-YOLO, 0.632, 0.588, 0.531, 0.194, 0.609, 0.438
Subtle-YOLO, 0.765, 0.747, 0.703, 0.235, 0.756, 0.608
Rice-SVBDete, 0.794, 0.784, 0.732, 0.248, 0.789, 0.651
"""
