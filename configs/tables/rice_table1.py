_base_ = "_base_/rice.py"

title = "Rice, Table 1: boxes of each class"
kind = "boxes"
columns = ["boxes", "images"]
published = """
class, boxes, images
small, 30854
big, 33692
in, 1091
out, 1091
total, 66728, 1091
"""
