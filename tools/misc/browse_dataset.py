"""`mmspore browse_dataset`, where MMLab keeps it."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    from _checkout import run

    run("browse_dataset")
