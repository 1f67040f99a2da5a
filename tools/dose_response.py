"""The same as `mmspore dose_response`."""

import sys

from mmspore.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["dose_response", *sys.argv[1:]]))
