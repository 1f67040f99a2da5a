from argparse import ArgumentParser, Namespace

from .config_options import add_config_argument, api_arguments


def add_arguments(parser: ArgumentParser) -> None:
    add_config_argument(parser)
    add = parser.add_argument
    add("--input-shape", type=int, nargs="+", default=[], metavar="PX", help="height, then width")
    add("--batch-size", type=int, default=1, metavar="N")
    add("--num-images", type=int, metavar="N", help="a detector's mean over N training images")
    add("--data", metavar="PATH", help="the labelled images for --num-images")
    add("--device", default="cpu")
    add("--show-arch-info", action="store_true", help="also list each module's share")


def run(args: Namespace) -> int:
    arguments = api_arguments(args)
    from mmspore.apis.get_flops import get_flops

    listed = arguments.pop("show_arch_info")
    cost = get_flops(**arguments)
    for name, count in cost.by_module.items() if listed else ():
        print(f"{count / 1e6:12.2f} M  {name}")
    print(f"Input: {cost.input}")
    print(f"Params: {cost.parameters / 1e6:.3f} M")
    print(f"Multiply-adds: {cost.multiply_adds / 1e9:.3f} G (FLOPs as MMLab counts them)")
    print(f"FLOPs: {2 * cost.multiply_adds / 1e9:.3f} G (as Ultralytics counts them)")
    return 0
