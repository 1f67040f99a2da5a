from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    tasks = parser.add_subparsers(dest="task", required=True)
    plot = tasks.add_parser("plot_curve", help="plot losses, scores or the learning rate")
    timing = tasks.add_parser("cal_train_time", help="print the seconds that a step takes")
    for task in (plot, timing):
        task.add_argument("logs", nargs="+", metavar="LOG", help="a work dir, or its scalars.json")
    add = plot.add_argument
    add("--keys", nargs="+", default=["loss"], metavar="KEY", help="such as loss, lr or AP50")
    add("--legend", nargs="+", default=[], metavar="NAME", help="one for each log, or each curve")
    add("--title")
    add("--style", help="one of matplotlib's or seaborn's styles")
    add("--backend", help="one of matplotlib's back ends")
    add("--start-epoch", type=int, default=1, metavar="N", help="for logs that count epochs")
    add("--eval-interval", type=int, default=1, metavar="N", help="draw one validation in N")
    add("--out", metavar="FILE", help="a .png, .svg or .pdf file, in place of a window")
    timing.add_argument("--include-outliers", action="store_true", help="count the warm-up too")


def run(args: Namespace) -> int:
    from mmspore.apis.analyze_logs import cal_train_time, plot_curve

    options = vars(args)
    if options.pop("task") == "plot_curve":
        plot_curve(**options)
    else:
        print(f"Seconds a step:\n{cal_train_time(**options).to_string(float_format='%.4f')}")
    return 0
