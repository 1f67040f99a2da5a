"""The same as `mmspore export`."""

import sys

from mmspore.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["export", *sys.argv[1:]]))
