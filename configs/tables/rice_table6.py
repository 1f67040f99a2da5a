_base_ = "_base_/rice.py"

title = "Rice, Table 6: the other classes"
rows = {
    "YOLOv8": "rice/yolov8s.py",
    "Rice-SVBDete": "rice_svbdete.py",
    "Compact": "rice/compact.py",
}
classes = ["in", "big", "out"]
columns = ["precision", "recall", "AP50", "AP50_95"]
published = """
model, class, precision, recall, AP50, AP50_95
YOLOv8, in, 0.991, 1, 0.995, 0.991
YOLOv8, big, 0.836, 0.849, 0.809, 0.326
YOLOv8, out, 0.991, 1, 0.995, 0.906
Rice-SVBDete, in, 0.995, 1, 0.995, 0.992
Rice-SVBDete, big, 0.983, 0.984, 0.982, 0.476
Rice-SVBDete, out, 0.995, 1, 0.995, 0.908
"""
