"""The same as `mmspore bundles`."""

import sys

from mmspore.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["bundles", *sys.argv[1:]]))
