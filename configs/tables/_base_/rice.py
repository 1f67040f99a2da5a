subject = "stems"
# One section an accession, so that no test image has a sibling in training.
data = dict(simulated=dict(kind="stems", images=400, seed=0, sections=1))
row_notes = dict(Compact="Compact is our own model, outside the paper's protocol.")
