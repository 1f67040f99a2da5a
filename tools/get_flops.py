"""The same as `mmspore get_flops`."""

from _checkout import run

if __name__ == "__main__":
    run("get_flops")
