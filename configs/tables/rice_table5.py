_base_ = "rice_table4.py"

title = "Rice, Table 5: time for an image, for each row of the ablation"
score_class = None
columns = ["preprocess_ms", "inference_ms", "postprocess_ms", "total_ms"]
figures = []
notes = [
    "Times are medians over up to 10 test images, one at a time, after a warm-up and without "
    "reading files. Every row runs in plain PyTorch; the benchmark command times the faster "
    "runtimes.",
    "PIoU is a loss, so the difference that it seems to make here, or in the paper, is noise.",
]
published = """
model, preprocess_ms, inference_ms, postprocess_ms, total_ms
YOLOv8, 0.8, 9.5, 2.5, 12.8
YOLOv8 + DSConv, 0.6, 29, 2.8, 32.4
YOLOv8 + MFF, 0.9, 17, 1.3, 19.2
YOLOv8 + PIoU, 0.9, 14, 1.9, 16.8
YOLOv8 + DSConv + MFF, 0.5, 31.5, 2.9, 34.9
YOLOv8 + MFF + PIoU, 0.8, 15.5, 9.0, 25.3
YOLOv8 + DSConv + PIoU, 1.0, 24.3, 2.5, 27.8
YOLOv8 + DSConv + MFF + PIoU, 0.5, 36.4, 0.8, 37.7
"""
