"""The same as `mmspore simulate`."""

import sys

from mmspore.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["simulate", *sys.argv[1:]]))
