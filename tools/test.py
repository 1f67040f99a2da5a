"""The same as `mmspore test`."""

import sys

from mmspore.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["test", *sys.argv[1:]]))
