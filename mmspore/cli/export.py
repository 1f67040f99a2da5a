from argparse import ArgumentParser, Namespace

from .options import add_import_option
from .process import import_engine


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("checkpoint", help="one of ours, or an Ultralytics detector (.pt)")
    parser.add_argument(
        "--out",
        metavar="FILE",
        help="an .onnx file, or a .pth checkpoint to share (default: .onnx beside the checkpoint)",
    )
    parser.add_argument("--half", action="store_true", help="halve the file with 16-bit weights")
    add_import_option(parser)


def run(args: Namespace) -> int:
    from mmspore.apis.export import export

    import_engine()
    export(args.checkpoint, args.out, half=args.half, imports=args.imports)
    return 0
