"""Rules, rates, degrees, replicates, curves and stem traits, from records alone."""
