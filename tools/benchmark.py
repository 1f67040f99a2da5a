"""The same as `mmspore benchmark`."""

from _checkout import run

if __name__ == "__main__":
    run("benchmark")
