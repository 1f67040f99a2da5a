"""Models as runtimes and exports."""
