"""Options that several commands share."""

from argparse import ArgumentParser


def add_import_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--import",
        dest="imports",
        action="append",
        default=[],
        metavar="MODULE",
        help="a module or .py file that registers your own components; may be repeated",
    )


def add_diameter_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--diameter",
        type=float,
        metavar="PX",
        help="a typical spore body's length in your images, in pixels, without its tubes "
        "(default: found from the images)",
    )


def add_image_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--channel", metavar="C", help="the channel to measure, by name or by number from 1")
    add("--fuse", action="store_true", help="take a TIFF's undescribed pages as focal planes")
    add(
        "--um-per-px",
        type=float,
        metavar="X",
        help="a pixel's width in µm, unless the files or the sheet give it",
    )
    add(
        "--ignore-file-calibration",
        action="store_true",
        help="pass over the pixel sizes and times that the files hold, where those are wrong",
    )


def add_launcher_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--launcher",
        choices=["none", "pytorch", "slurm", "mpi"],
        default="none",
        help="share the images among the ranks of torchrun, srun or mpirun",
    )


def add_score_option(parser: ArgumentParser) -> None:
    parser.add_argument("--score", type=float, help="score threshold (default: the model's own)")


def add_model_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        metavar="M",
        help="a checkpoint, an exported model, or a shipped one: germling (any species), "
        "fusarium, botrytis, pollen, magnaporthe",
    )
    parser.add_argument(
        "--examples",
        metavar="FILE",
        help="for germling: a Labelme file in which a few spore bodies are boxed or outlined",
    )
    parser.add_argument(
        "--keypoints",
        metavar="K",
        help="a four-point model, which gives tube lengths to a model that finds only boxes",
    )
    add_score_option(parser)
    add_diameter_option(parser)
    add_import_option(parser)
