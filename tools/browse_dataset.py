"""The same as `mmspore browse_dataset`."""

from _checkout import run

if __name__ == "__main__":
    run("browse_dataset")
