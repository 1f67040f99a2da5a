_base_ = "fusarium.py"

needs = ["germination", "keypoints"]
rows = {
    "EffiFormer-CGS": dict(config="efficientdet_d0.py", keypoints="uniformer_cgs.py"),
    "Compact": dict(config="fusarium/compact.py", keypoints="fusarium/compact_keypoints.py"),
}
