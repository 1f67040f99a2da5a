_base_ = "_base_/botrytis.py"

title = "Botrytis, Table 5: germination by dose, on images that were not blended"
kind = "germination"
needs = ["germination"]
rows = {
    "YOLO11": "botrytis_yolo11l.py",
    "Compact": "botrytis/compact.py",
}
columns = ["images", "mean_rate_manual", "mean_rate_machine", "rate_rmse"]
figures = ["treatment_overlays"]
stand_in_rate = "mean_rate_manual"
notes = [
    "Manual is from the labels. The means and the RMSE run over images' percentages. The "
    "paper's doses are of UV-C, in J/m².",
]
published = """
model, dose, images, mean_rate_manual, mean_rate_machine, rate_rmse
YOLO11, 0, 10, 95.59, 99.9, 8.72
YOLO11, 810, 10, 44.80, 44.44, 3.07
YOLO11, 1080, 10, 2.31, 2.25, 0.17
"""
