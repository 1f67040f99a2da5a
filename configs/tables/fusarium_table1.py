_base_ = "_base_/fusarium.py"

title = "Fusarium, Table 1: treatment groups"
kind = "groups"
columns = ["times", "doses", "groups", "images", "boxes"]
notes = [
    "A group is one isolate, dose and time. The paper's times are in hours and its doses in ppm.",
]
published = """
compound, magnification, times, doses, groups
Control, 10x, 0.5-2.5; 2.0-2.5; 5.0-5.5,, 3
Control, 40x, 2.0-2.5,, 1
Prochloraz, 10x, 0.5-2.5; 2.0-2.5, 5; 6; 7, 4
Prochloraz, 40x, 2.0-2.5, 5; 7, 2
Prothioconazole, 10x, 0.5-2.5; 2.0-2.5, 5; 6; 7, 4
Prothioconazole, 40x, 2.0-2.5, 5; 6; 7, 3
Tebuconazole, 10x, 0.5-2.5; 2.0-2.5, 5; 6; 7, 4
Tebuconazole, 40x, 2.0-2.5, 5; 6; 7, 3
"""
