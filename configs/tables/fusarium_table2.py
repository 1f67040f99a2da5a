_base_ = "_base_/fusarium.py"

title = "Fusarium, Table 2: detectors"
rows = {
    "EfficientDet": "efficientdet_d0.py",
    "DiffusionDet": "fusarium/diffusiondet_r50.py",
    "RTMDet": "fusarium/rtmdet_s.py",
    "ViTDet": "fusarium/vitdet_b.py",
    "YOLOv8s": "fusarium/yolov8s.py",
    "Compact": "fusarium/compact.py",
}
columns = ["AP50_95", "AP50"]
figures = ["overlays"]
published = """
model, AP50_95, AP50
EfficientDet, 0.908, 0.934
DiffusionDet, 0.786, 0.943
RTMDet, 0.584, 0.715
ViTDet, 0.525, 0.791
YOLOv8s, 0.687, 0.844
"""
