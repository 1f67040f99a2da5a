_base_ = "_base_/rice.py"

title = "Rice: errors in each section's count and area of small bundles"
needs = ["stems"]
rows = {
    "Rice-SVBDete": "rice_svbdete.py",
    "Compact": "rice/compact.py",
}
columns = ["small_count_mape", "small_count_rmse", "small_area_mape", "small_area_rmse"]
figures = ["against_labels"]
notes = [
    "Area is that of the boxes, as a share of the image's.",
]
published = """
model, small_count_mape, small_count_rmse, small_area_mape, small_area_rmse
Rice-SVBDete, 0.0, 0, 19.06, 0.001
"""
