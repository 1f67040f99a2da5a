"""The same as `mmspore train`."""

import sys

from mmspore.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
