"""The local page of `mmspore review`. It shows a run, and hands each action to the run's API."""
