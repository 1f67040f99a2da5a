_base_ = "_base_/botrytis.py"

title = "Botrytis, Table 1: the blended images and their boxes"
kind = "subsets"
columns = ["images", "boxes", "share"]
figures = ["blend_panel"]
notes = [
    "Each subset is blended from source images of its own. The paper lets a conidium recur "
    "across subsets.",
]
published = """
subset, images, boxes, share
train, 400, 4006, 80
val, 50, 484, 10
test, 50, 494, 10
total, 500, 4984, 100
"""
