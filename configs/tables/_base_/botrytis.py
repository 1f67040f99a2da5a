# The paper trains on 500 fields that it blends from some of its 60 real ones.
subject = "spores"
data = dict(simulated=dict(kind="botrytis", images=60, seed=0))
blend = dict(images=500)
row_notes = dict(Compact="Compact is our own model, outside the paper's protocol.")
