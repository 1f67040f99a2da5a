import argparse
from pathlib import Path

_FORMATS = ("labelme", "coco", "yolo", "voc")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)

    def add_action(name: str, summary: str) -> argparse.ArgumentParser:
        action = actions.add_parser(name, help=summary, description=summary)
        action.add_argument("path", type=Path, metavar="PATH", help="a folder or file of labels")
        action.add_argument(
            "--images",
            type=Path,
            action="append",
            default=[],
            metavar="DIR",
            help="where the pictures are, if not near the labels",
        )
        return action

    add_action("check", "List label faults and count the objects; status 1 if there are faults")

    add = add_action(
        "convert", "Copy images and labels to a new folder in another format"
    ).add_argument
    add("--to", "--format", type=str.lower, choices=_FORMATS, required=True)
    add("--out", type=Path, required=True, help="a new or empty folder")
    add(
        "--keep-empty",
        action="store_true",
        help="images with nothing marked are empty fields, and not still to be labelled",
    )

    add = add_action(
        "split", "Split 8:1:1 without leaks, and save the split beside the data"
    ).add_argument
    add(
        "--group-by",
        metavar="KEY",
        help="what stays together: `folder`, a folder level from 1, a column of --samples, "
        "a regular expression on the image's name, or `image` for augmented copies only",
    )
    add("--samples", type=Path, metavar="SHEET", help="the sheet, if --group-by names a column")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add("--out", type=Path, help="write a split copy to this new folder instead")


def run(args: argparse.Namespace) -> int:
    from mmspore.apis import dataset

    if args.action == "split":
        splits = dataset.split_dataset(
            args.path,
            out=args.out,
            group_by=args.group_by,
            seed=args.seed,
            samples=args.samples,
            images=args.images,
        )
        print(dataset.count_objects(splits).to_string(index=False))
        return 0
    if args.action == "convert":
        copy = dataset.convert_dataset(
            args.path, args.out, args.to, images=args.images, keep_empty=args.keep_empty
        )
        print(dataset.summarise(copy).to_string(index=False))
        return 0

    labelled = dataset.check_dataset(args.path, images=args.images)
    for line in (*labelled.faults, *(f"{image}: unlabelled" for image in labelled.unlabelled)):
        print(line)
    print(dataset.summarise(labelled).to_string(index=False))
    print(
        f"{labelled.format} labels: {len(labelled.fields)} labelled images, "
        f"{len(labelled.unlabelled)} unlabelled, {len(labelled.faults)} faults"
    )
    return 1 if labelled.faults else 0
