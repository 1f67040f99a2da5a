"""The same as `mmspore simulate`."""

from _checkout import run

if __name__ == "__main__":
    run("simulate")
