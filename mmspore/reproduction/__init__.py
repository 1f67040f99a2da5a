"""The parts of `reproduce`: table configs, their runs, and the files that they become."""
