_base_ = "_base_/fusarium_pairs.py"

title = "Fusarium, Table 4: germination rate and degree, manual and machine"
kind = "germination"
columns = [
    *("rate_manual", "rate_machine", "rate_average", "rate_relative_error"),
    *("degree_manual", "degree_machine", "degree_average", "degree_relative_error"),
]
figures = ["treatments", "bright_and_dark"]
stand_in_rate = "rate_manual"
notes = [
    "Manual is from the labels. Both sides pool a treatment's spores, with ungerminated ones at "
    "degree 0. The paper's doses are in ppm.",
]
published = (
    "model, compound, dose, rate_manual, rate_machine, rate_average, rate_relative_error, "
    """degree_manual, degree_machine, degree_average, degree_relative_error
EffiFormer-CGS, Control, 0, 89.37, 91.51, 90.44, 2.39, 64.07, 70.65, 67.36, 10.27
EffiFormer-CGS, Prochloraz, 5, 58.33, 55.31, 56.82, 5.18, 35.37, 29.41, 32.39, 16.85
EffiFormer-CGS, Prochloraz, 6, 58.32, 56.25, 57.29, 3.55, 34.89, 30.23, 32.56, 13.36
EffiFormer-CGS, Prochloraz, 7, 58.47, 59.35, 58.91, 1.51, 31.41, 27.84, 29.63, 11.37
EffiFormer-CGS, Prothioconazole, 5, 72.55, 72.42, 72.49, 0.18, 60.03, 62.94, 61.49, 4.85
EffiFormer-CGS, Prothioconazole, 6, 78.86, 81.38, 80.12, 3.20, 53.15, 46.01, 49.58, 13.43
EffiFormer-CGS, Prothioconazole, 7, 77.05, 75.20, 76.13, 2.40, 51.77, 45.98, 48.88, 11.18
EffiFormer-CGS, Tebuconazole, 5, 68.20, 65.70, 66.95, 3.67, 35.97, 39.34, 37.66, 9.37
EffiFormer-CGS, Tebuconazole, 6, 70.11, 68.54, 69.33, 2.24, 48.61, 50.90, 49.76, 4.71
EffiFormer-CGS, Tebuconazole, 7, 71.24, 67.66, 69.45, 5.03, 54.08, 46.51, 50.30, 14.00
"""
)
