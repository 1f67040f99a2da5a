"""The same as `mmspore dataset`."""

import sys

from mmspore.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["dataset", *sys.argv[1:]]))
