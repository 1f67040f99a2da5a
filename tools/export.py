"""The same as `mmspore export`."""

from _checkout import run

if __name__ == "__main__":
    run("export")
