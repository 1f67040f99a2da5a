"""The same as `mmspore print_config`."""

from _checkout import run

if __name__ == "__main__":
    run("print_config")
