from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "rows",
        nargs="*",
        metavar="ROW",
        help="cpu (one-image, pollen, imported, germling, fusarium, scaling, train-speed, "
        "commands), gpu (gpu-latency, gpu-measure, gpu-train), any of those, or train-pollen. "
        "Default: cpu gpu",
    )
    add("--out", default="work_dirs/benchmark", metavar="DIR", help="default: %(default)s")
    add("--work-dir", metavar="DIR", help="keeps the files for later runs (default: --out)")
    add("--data", metavar="PATH", help="the maize pollen set (default: simulated files)")
    add(
        "--germlings",
        action="append",
        default=[],
        metavar="DIR",
        help="holds images/ and examples.json; may be repeated (default: simulated files)",
    )
    add(
        "--peer-python",
        metavar="PYTHON",
        help="a Python that has Ultralytics (default: this one, if it has)",
    )
    add("--peer-weights", metavar="FILE", help="its YOLO11n for --data (default: untrained)")
    add("--images", type=int, default=200, metavar="N", help="scales the rows (default: 200)")
    add("--minutes", type=float, default=30, metavar="M", help="of train-pollen (default: 30)")
    add("--prepare", action="store_true", help="only make the files and the peer's exports")


def run(args: Namespace) -> int:
    from mmspore.apis.benchmark import benchmark

    result = benchmark(**vars(args))
    print(result.markdown or "The files are ready.")
    return 1 if any(row.failed for row in result.rows.values()) else 0
