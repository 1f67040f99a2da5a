"""The figures that go with a table, from what its jobs left. Pictures are of the first seed."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mmspore.io.files import write_bytes
from mmspore.io.images import read_image
from mmspore.visualization import score_plots, table_plots
from mmspore.visualization.svg import figure_svg

from .lines import Line, class_identity
from .outcomes import Outcome
from .plans import Plan
from .treatments import Treatments

Figures = Iterator[tuple[str, Figure]]


def write_figures(figures: Figures, folder: Path, caveat: str) -> list[Path]:
    """`caveat` goes under each figure, which may be copied without its table."""
    for earlier in folder.glob("*.svg"):
        earlier.unlink()
    paths = []
    for name, figure in figures:
        figure.supxlabel(caveat, fontsize="small", wrap=False)
        paths.append(folder / f"{name}.svg")
        write_bytes(paths[-1], figure_svg(figure).encode())
    return paths


def data_figures(plan: Plan) -> Figures:
    if "blend_panel" in plan.table.figures and plan.dataset.blending:
        panel = read_image(Path(plan.dataset.training["path"], "plots", "panel.png"))
        yield "blend_panel", table_plots.plot_pictures({"": panel}, "Poisson blending", inches=10)


def score_figures(plan: Plan, outcomes: Mapping[str, Outcome]) -> Figures:
    wanted = plan.table.figures
    done = {name: outcome for name, outcome in outcomes.items() if outcome.results}
    tests = {name: outcome.folders[0] / "test" for name, outcome in done.items()}
    if "overlays" in wanted and done:
        pictures = {name: read_image(folder / "overlay.jpg") for name, folder in tests.items()}
        yield "overlays", table_plots.plot_pictures(pictures, "Predictions, over labels in grey")
    if "heatmaps" in wanted and (pictures := _heatmaps(tests, plan.table.score_class)):
        yield "heatmaps", table_plots.plot_pictures(pictures, "Grad-CAM")
    if "history" in wanted and done:
        curves = {name: pd.DataFrame(each.results[0]["history"]) for name, each in done.items()}
        yield "history", table_plots.plot_history(curves)
    for number, (name, outcome) in enumerate(done.items(), 1):
        result = outcome.results[0]
        if (matrix := result["metrics"].get("confusion_matrix")) is None:
            continue  # a keypoint model
        if "confusion" in wanted:
            figure = score_plots.plot_confusion(np.array(matrix), result["classes"], name)
            yield f"confusion_{number}", figure
        if "against_labels" in wanted:
            counts = pd.read_csv(tests[name] / "counts.csv")
            yield f"against_labels_{number}", score_plots.plot_against_labels(counts, name)


def _heatmaps(tests: Mapping[str, Path], label: str | None) -> dict[str, np.ndarray]:
    """Of the scored class, or else the first. Stock detectors have none."""
    pictures = {}
    for name, folder in tests.items():
        paths = {p.stem.partition("-")[2]: p for p in sorted(folder.glob("overlay.heatmap-*"))}
        scored = [each for each in paths if class_identity(each) == class_identity(label or "")]
        for each in (scored or list(paths))[:1]:
            pictures[f"{name}: {each}"] = read_image(paths[each])
    return pictures


def treatment_figures(
    plan: Plan, outcomes: Mapping[str, Outcome], treatments: Treatments, lines: Sequence[Line]
) -> Figures:
    wanted = plan.table.figures
    for number, (name, outcome) in enumerate(outcomes.items(), 1):
        if not outcome.results:
            continue
        if "treatments" in wanted:
            own = [line for line in lines if line.labels["model"] == name]
            means = [pd.DataFrame(line.seeds).mean(numeric_only=True) for line in own]
            frame = pd.DataFrame(means, index=list(treatments.first_of_each.values()))
            yield f"treatments_{number}", table_plots.plot_treatments(frame, name)
        shown = dict(
            treatment_overlays=treatments.first_of_each, bright_and_dark=treatments.extremes
        )
        for kind in filter(wanted.__contains__, shown):
            pictures = {
                caption: read_image(outcome.folders[0] / f"{place}.jpg")
                for place, caption in shown[kind].items()
            }
            title = f"{name}, over labels in grey"
            yield f"{kind}_{number}", table_plots.plot_pictures(pictures, title, inches=5.5)
