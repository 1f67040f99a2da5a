"""The rows that go from files to tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmspore.io.files import file_digest
from mmspore.io.images import image_size, is_image
from mmspore.records import Field

from .accuracy import PEER_THRESHOLDS, average_precision, counting_errors, read_boxes
from .bench import Bench
from .files import CAMERA
from .processes import RunFailed
from .results import Line, RowResult, Target, least, line

_LOW_SCORE = 0.001
_GPU_FILES = 3000
_CLASSES, _SEGMENTER = ("Ag", "Ng"), "yolo11n-seg"


@dataclass(frozen=True)
class _Setting:
    name: str
    predict: dict[str, Any] = field(default_factory=dict)
    export: dict[str, Any] = field(default_factory=dict)


_DEFAULTS = _Setting("defaults")
# 640 × 480 spares it the padding, and merging across classes lowers its count error.
_FITTED = dict(imgsz=(480, 640))
_TUNED = dict(_FITTED, agnostic_nms=True)
_ON_CPU = (
    _DEFAULTS,
    _Setting("ONNX Runtime", _TUNED, dict(_FITTED, format="onnx")),
    _Setting("OpenVINO", _TUNED, dict(_FITTED, format="openvino")),
    _Setting(
        "OpenVINO, batches of 8",
        dict(_TUNED, batch=8),
        dict(_FITTED, format="openvino", batch=8, dynamic=True),
    ),
)
_ON_GPU = (_DEFAULTS, _Setting("batches of 32, half precision", dict(batch=32, half=True)))


def prepare(bench: Bench) -> None:
    bench.files.repeated(bench.files.pollen, bench.images)
    fusarium = bench.files.repeated(bench.files.fusarium, bench.images // 2)
    germlings, _ = bench.files.germlings
    if bench.peer_python:
        for setting in (*_at_1280_px(fusarium), *_at_1280_px(germlings)):
            bench.exported(bench.untrained(_SEGMENTER, _CLASSES), setting.export)
        for setting in _ON_CPU[1:]:
            bench.exported(_yolo11n(bench), setting.export)
        if bench.peer_weights:
            _peer_precision(bench, bench.peer_weights)


def pollen(bench: Bench, result: RowResult) -> None:
    ours = _on_pollen(bench, result, bench.pollen_model, f"`{bench.pollen_model}`", scored=True)
    theirs = result.lines[1:]
    gain = ours["AP50"] - least(theirs, "AP50")
    excess = ours["count_error"] - least(theirs, "count_error")
    result.targets += [
        Target("Speed over Ultralytics' best", least(theirs) / ours["seconds"], "≥", 3),
        Target("AP50, less Ultralytics'", gain, "≥", 0),
        Target("Count error, less Ultralytics' best", excess, "≤", 0),
    ]


def imported(bench: Bench, result: RowResult) -> None:
    if not (bench.peer_python or bench.peer_weights):
        result.notes.append("There is no YOLO11n to import: give --peer-weights or --peer-python.")
        return
    weights = _yolo11n(bench)
    first, _ = _ours(bench, "", weights, bench.files.repeated(bench.files.pollen, 1))
    ours = _on_pollen(bench, result, weights, "YOLO11n", scored=bool(bench.peer_weights))
    theirs = result.lines[1:]
    result.lines.append(first | dict(run="mmspore, its first run: the export and one image"))
    result.targets += [
        Target("Speed over its defaults", least(theirs[:1]) / ours["seconds"], "≥", 2),
        Target("Speed over its best", least(theirs) / ours["seconds"], "≥", 1),
    ]


def one_image(bench: Bench, result: RowResult) -> None:
    images, model = bench.files.repeated(bench.files.pollen, 1), bench.pollen_model
    result.notes.append(f"One {_described(bench)} file. Each figure is the quicker of two runs.")
    runs = [_ours(bench, f"`{model}`", model, images)[0] for _ in range(2)]
    ours = min(runs, key=lambda run: run["seconds"])
    result.lines.append(ours)
    for setting in _ON_CPU[:3] if bench.peer_python else ():
        runs = [run for _ in range(2) for run, _ in _peer(bench, result, images, [setting])]
        result.lines += sorted(runs, key=lambda run: run["seconds"])[:1]
    share = ours["seconds"] / least(result.lines[1:])
    result.targets.append(Target("Time, over Ultralytics' best", share, "≤", 0.5))
    whole = "germination", images, "--model", model, "--out", "out"
    cost = min((bench.ours(*whole)[0] for _ in range(2)), key=lambda cost: cost.seconds)
    result.lines.append(line(f"mmspore, `{model}`, with overlay and report", cost))


def germling(bench: Bench, result: RowResult) -> None:
    images, examples = bench.files.germlings
    width, height = image_size(_pictures(images)[0])
    kind = "real" if bench.files.germling_sets else "simulated"
    result.notes.append(f"{len(_pictures(images))} {kind} files of {width}×{height}.")
    result.lines.append(_ours(bench, "`germling`", "germling", images, "--examples", examples)[0])
    _beside_segmenter(bench, result, images)


def fusarium(bench: Bench, result: RowResult) -> None:
    truth, count = bench.files.fusarium, bench.images // 2
    images, spores = bench.files.repeated(truth, count), sum(len(f.objects) for f in truth)
    result.notes.append(
        f"{count} simulated BMP files of 1600×1200, with {spores / len(truth):.0f} spores each."
    )
    ours, table = _ours(bench, "`fusarium`, with tubes", "fusarium", images)
    result.lines.append(ours | counting_errors(table, truth[:count]))
    _beside_segmenter(bench, result, images)


def _beside_segmenter(bench: Bench, result: RowResult, images: Path) -> None:
    if bench.peer_python:
        result.notes.append("YOLO11n-seg is untrained: it finds nothing, which only saves it time.")
        weights, settings = bench.untrained(_SEGMENTER, _CLASSES), _at_1280_px(images)
        result.lines += [
            run for run, _ in _peer(bench, result, images, settings, weights, "segment")
        ]
    speed = least(result.lines[1:]) / result.lines[0]["seconds"]
    result.targets.append(Target("Speed over YOLO11n-seg at 1280 px", speed, "≥", 2))


def _at_1280_px(images: Path) -> list[_Setting]:
    """Its quickest runtime on a CPU, with no padding."""
    size = image_size(_pictures(images)[0])
    fitted = dict(imgsz=[round(40 * side / max(size)) * 32 for side in size[::-1]])
    return [_Setting("OpenVINO", fitted, dict(fitted, format="openvino"))]


def gpu_measuring(bench: Bench, result: RowResult) -> None:
    if not bench.peer_python:
        result.notes.append("The YOLOv8s comes from Ultralytics: give --peer-python.")
        return
    count = _GPU_FILES * bench.images // 200
    images = bench.files.repeated(bench.files.pollen, count)
    weights = bench.untrained("yolov8s", _CLASSES)
    result.notes.append(f"{count} {_described(bench)} files, and one untrained YOLOv8s for both.")
    ours, _ = _ours(bench, "YOLOv8s", weights, images)
    result.lines.append(ours)
    result.lines += [run for run, _ in _peer(bench, result, images, _ON_GPU, weights)]
    speed = least(result.lines[1:]) / ours["seconds"]
    result.targets.append(Target("Speed over Ultralytics' best", speed, "≥", 2))


def _on_pollen(bench: Bench, result: RowResult, model: str | Path, name: str, scored: bool) -> Line:
    """Fills `result` with our line, which it returns, and then the peer's."""
    truth = bench.files.pollen
    images = bench.files.repeated(truth, bench.images)
    result.notes.append(f"{bench.images} {_described(bench)} files, of {len(truth)} fields.")
    ours, table = _ours(bench, name, model, images)
    if scored:
        distinct = truth[0].path.parent
        _, low = _ours(bench, name, model, distinct, "--score", _LOW_SCORE)
        ranked = bench.stored(model, distinct, low.parent, _LOW_SCORE)
        ours |= counting_errors(table, truth) | average_precision(ranked, truth)
    result.lines.append(ours)
    if bench.peer_python:
        if images not in bench.remembered:
            bench.remembered[images] = _peer_on_pollen(bench, images, truth)
        result.lines += bench.remembered[images].lines
        result.notes += bench.remembered[images].notes
        result.failed |= bench.remembered[images].failed
    return ours


def _peer_on_pollen(bench: Bench, images: Path, truth: Sequence[Field]) -> RowResult:
    result = RowResult()
    runs = _peer(bench, result, images, _ON_CPU)
    result.lines = [run for run, _ in runs]
    if not bench.peer_weights:
        result.notes.append("Without --peer-weights the YOLO11n is untrained, and is not scored.")
    elif runs:
        for run, table in runs:
            run |= counting_errors(table, truth, PEER_THRESHOLDS)
        ranked = read_boxes(_peer_precision(bench, bench.peer_weights), truth)
        result.lines[0] |= average_precision(ranked, truth)
    return result


def _peer_precision(bench: Bench, weights: Path) -> Path:
    """The boxes of its own validation, which is not timed and so is kept."""
    images = bench.files.pollen[0].path.parent

    def make(folder: Path) -> None:
        bench.peer(
            "validate", weights=weights, images=images, size=CAMERA, out=folder / "boxes.csv"
        )

    recipe = bench.peer_version, file_digest(weights), str(images)
    return bench.files.kept("validated", recipe, make) / "boxes.csv"


def _ours(
    bench: Bench, name: str, model: str | Path, images: Path, *options: object
) -> tuple[Line, Path]:
    count = _warm(images)
    command = "germination", images, "--model", model, "--out", "out", "--tables-only"
    cost, folder = bench.ours(*command, *options)
    run = line(f"mmspore, {name}", cost, images_per_second=count / cost.seconds)
    return run, folder / "out/spores.csv"


def _peer(
    bench: Bench,
    result: RowResult,
    images: Path,
    settings: Sequence[_Setting],
    weights: Path | None = None,
    task: str = "detect",
) -> list[tuple[Line, Path]]:
    """A setting that fails is noted in `result`."""
    weights, count, runs = weights or _yolo11n(bench), _warm(images), []
    for setting in settings:
        name = f"Ultralytics, {setting.name}"
        try:
            model = bench.exported(weights, setting.export) if setting.export else weights
            job = dict(weights=model, task=task, images=images, options=setting.predict)
            cost, folder = bench.peer("predict", out="boxes.csv", **job)
        except RunFailed as error:
            result.notes.append(f"{name}, {error}.")
            result.failed = True
            continue
        runs.append(
            (line(name, cost, images_per_second=count / cost.seconds), folder / "boxes.csv")
        )
    return runs


def _yolo11n(bench: Bench) -> Path:
    return bench.peer_weights or bench.untrained("yolo11n", _CLASSES)


def _described(bench: Bench) -> str:
    return f"{'real pollen' if bench.files.data else 'simulated Botrytis'} 1600×1200 BMP"


def _pictures(folder: Path) -> list[Path]:
    return sorted(filter(is_image, folder.iterdir()))


def _warm(images: Path) -> int:
    """Read each distinct file, so that neither side waits for the disk. Returns the count."""
    paths = _pictures(images)
    for path in {path.stat().st_ino: path for path in paths}.values():
        path.read_bytes()
    return len(paths)
