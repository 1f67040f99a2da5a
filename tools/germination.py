"""The same as `mmspore germination`."""

import sys

from mmspore.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["germination", *sys.argv[1:]]))
