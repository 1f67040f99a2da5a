from argparse import ArgumentParser, BooleanOptionalAction, Namespace

from .config_options import add_config_options, add_picture_options, api_arguments
from .process import memory_reused


def add_arguments(parser: ArgumentParser) -> None:
    add_config_options(parser)
    add = parser.add_argument
    add("--minutes", type=float, metavar="M", help="fit the whole schedule into this wall time")
    add("--steps", type=int, metavar="N", help="fit the whole schedule into this many steps")
    add("--seed", type=int, metavar="N", help="of weights and augmentation; the split stays put")
    add("--load-from", metavar="M", help="fine-tune a checkpoint, its URL or a shipped model")
    add(
        "--resume",
        nargs="?",
        const=True,
        default=False,
        metavar="CKPT",
        help="go on with a stopped run (default: last.pth in the work dir)",
    )
    add("--overwrite", action="store_true", help="replace the run that the work dir holds")
    add("--no-validate", dest="validate", action="store_false", help="keep the last weights")
    add("--amp", action=BooleanOptionalAction, help="mixed precision (default: where it is safe)")
    add("--auto-scale-lr", action="store_true", help="scale the learning rate with the batch size")
    add("--tensorboard", action="store_true", help="also log for TensorBoard")
    add_picture_options(parser)


def run(args: Namespace) -> int:
    from mmspore.apis.train import train

    arguments = api_arguments(args)
    with memory_reused():
        train(**arguments)
    return 0
