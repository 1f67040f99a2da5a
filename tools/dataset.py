"""The same as `mmspore dataset`."""

from _checkout import run

if __name__ == "__main__":
    run("dataset")
