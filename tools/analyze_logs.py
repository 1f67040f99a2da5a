"""The same as `mmspore analyze_logs`."""

from _checkout import run

if __name__ == "__main__":
    run("analyze_logs")
