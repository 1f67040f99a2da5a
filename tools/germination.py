"""The same as `mmspore germination`."""

from _checkout import run

if __name__ == "__main__":
    run("germination")
