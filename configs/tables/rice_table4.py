_base_ = "_base_/rice.py"

title = "Rice, Table 4: ablation"
rows = {
    "YOLOv8": "rice/yolov8s.py",
    "YOLOv8 + DSConv": "rice/yolov8s_snake.py",
    "YOLOv8 + MFF": "rice/yolov8s_fusion.py",
    "YOLOv8 + PIoU": "rice/yolov8s_piou.py",
    "YOLOv8 + DSConv + MFF": "rice/yolov8s_snake_fusion.py",
    "YOLOv8 + MFF + PIoU": "rice/yolov8s_fusion_piou.py",
    "YOLOv8 + DSConv + PIoU": "rice/yolov8s_snake_piou.py",
    "YOLOv8 + DSConv + MFF + PIoU": "rice_svbdete.py",
}
score_class = "small"
columns = ["precision", "recall", "AP50", "AP50_95"]
figures = ["overlays", "heatmaps"]
published = """
model, precision, recall, AP50, AP50_95
YOLOv8, 0.61, 0.57, 0.501, 0.187
YOLOv8 + DSConv, 0.617, 0.574, 0.513, 0.187
YOLOv8 + MFF, 0.784, 0.765, 0.717, 0.248
YOLOv8 + PIoU, 0.618, 0.579, 0.512, 0.189
YOLOv8 + DSConv + MFF, 0.773, 0.761, 0.705, 0.235
YOLOv8 + MFF + PIoU, 0.767, 0.765, 0.709, 0.242
YOLOv8 + DSConv + PIoU, 0.603, 0.567, 0.501, 0.187
YOLOv8 + DSConv + MFF + PIoU, 0.794, 0.784, 0.732, 0.248
"""
