subject = "spores"
data = dict(simulated=dict(kind="fusarium", images=400, seed=0))
