"""The same as `mmspore reproduce`."""

from _checkout import run

if __name__ == "__main__":
    run("reproduce")
