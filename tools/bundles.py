"""The same as `mmspore bundles`."""

from _checkout import run

if __name__ == "__main__":
    run("bundles")
