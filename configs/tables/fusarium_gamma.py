_base_ = "_base_/fusarium.py"

title = "Fusarium: the exponent γ of GFHL, in UniFormer-CGS"
needs = ["keypoints"]
rows = {
    "γ = 1": "fusarium/uniformer_cgs_gamma1.py",
    "γ = 1.5": "fusarium/uniformer_cgs_gamma1p5.py",
    "γ = 2": "uniformer_cgs.py",
    "γ = 2.5": "fusarium/uniformer_cgs_gamma2p5.py",
}
columns = ["AP50_95", "AP50", "pixel_error", "degree_error"]
notes = [
    "The paper searched these four values and chose 2. Its figures are those of Table 3.",
]
published = """
model, AP50_95, AP50
γ = 2, 0.837, 0.914
"""
