"""One module a command: `add_arguments(parser)` and `run(args)`, which returns the status."""
