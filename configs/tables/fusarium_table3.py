_base_ = "_base_/fusarium.py"

title = "Fusarium, Table 3: keypoint models and their ablation"
needs = ["keypoints"]
rows = {
    "RTMPose": "fusarium/rtmpose_m.py",
    "UniFormer": "fusarium/uniformer.py",
    "UniFormer + CBAM": "fusarium/uniformer_c.py",
    "UniFormer + GFHL": "fusarium/uniformer_g.py",
    "UniFormer + SimCC": "fusarium/uniformer_s.py",
    "UniFormer + CBAM + GFHL": "fusarium/uniformer_cg.py",
    "UniFormer + CBAM + SimCC": "fusarium/uniformer_cs.py",
    "UniFormer + GFHL + SimCC": "fusarium/uniformer_gs.py",
    "UniFormer + CBAM + GFHL + SimCC": "uniformer_cgs.py",
    "HRNet": "fusarium/hrnet_w32.py",
    "SimpleBaseline": "fusarium/simplebaseline_r50.py",
    "Compact": "fusarium/compact_keypoints.py",
}
columns = ["AP50_95", "AP50", "pixel_error", "degree_error"]
figures = ["overlays"]
row_notes = dict.fromkeys(
    ["HRNet", "SimpleBaseline"], "The paper left HRNet and SimpleBaseline for later."
)
published = """
model, AP50_95, AP50
RTMPose, 0.810, 0.856
UniFormer, 0.810, 0.871
UniFormer + CBAM, 0.822, 0.872
UniFormer + GFHL, 0.826, 0.865
UniFormer + SimCC, 0.837, 0.883
UniFormer + CBAM + GFHL, 0.852, 0.895
UniFormer + CBAM + SimCC, 0.843, 0.866
UniFormer + GFHL + SimCC, 0.839, 0.887
UniFormer + CBAM + GFHL + SimCC, 0.837, 0.914
"""
