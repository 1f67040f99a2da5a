# Our compact detector as a row of the comparison. It keeps its own scale, tiles and schedule.
_base_ = "../compact_detector.py"

# Macroconidia are slender, and their tubes would vanish on a smaller body.
measuring = dict(body_size=40)
