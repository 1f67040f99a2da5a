subject = "spores"
data = dict(simulated=dict(kind="fusarium", images=400, seed=0))
row_notes = dict(Compact="Compact is our own model, outside the paper's protocol.")
