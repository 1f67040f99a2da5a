_base_ = "_base_/botrytis.py"

title = "Botrytis: NIQE and BRISQUE of source and blended images"
kind = "realism"
columns = ["images", "niqe", "brisque"]
notes = [
    "Lower is better. Both scores depend on fitted parameters that the paper does not give, so "
    "compare our lines with each other and not with its figures.",
]
published = """
set, niqe, brisque
real, 1.43, 0.0588
synthetic, 1.18, 0.0420
"""
