"""The same as `mmspore review`."""

from _checkout import run

if __name__ == "__main__":
    run("review")
