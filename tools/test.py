"""The same as `mmspore test`."""

from _checkout import run

if __name__ == "__main__":
    run("test")
