"""The same as `mmspore dose_response`."""

from _checkout import run

if __name__ == "__main__":
    run("dose_response")
