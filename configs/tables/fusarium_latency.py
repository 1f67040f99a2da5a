_base_ = "_base_/fusarium_pairs.py"

title = "Fusarium: time for an image, from pixels to keypoints"
kind = "latency"
columns = ["inference_ms", "keypoints_ms", "total_ms"]
notes = [
    "Times are medians over up to 10 test images, one at a time, after a warm-up and without "
    "reading files. Every row runs in plain PyTorch; the benchmark command times the faster "
    "runtimes.",
    "The keypoint model's time grows with the number of germinated spores found. The paper's is "
    "on an RTX 4090.",
]
published = """
model, total_ms
EffiFormer-CGS, 16.4
"""
