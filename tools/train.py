"""The same as `mmspore train`."""

from _checkout import run

if __name__ == "__main__":
    run("train")
