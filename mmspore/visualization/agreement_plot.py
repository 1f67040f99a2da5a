"""The Bland–Altman plot of machine against manual scoring."""

import math

from matplotlib.figure import Figure

from mmspore.assay.agreement import Agreement

from .curve_plots import MARK_COLOUR, POINT_COLOUR


def plot_agreement(agreement: Agreement, measure: str = "rate") -> Figure:
    """Each image's difference against its mean, with the bias and the limits of agreement."""
    manual, machine = (agreement.images[f"{measure}_{who}"] for who in ("manual", "machine"))
    summary = agreement.summary.set_index("measure").loc[measure]
    mean_unit, difference_unit = ("spores", "spores") if measure == "count" else ("%", "points")

    figure = Figure(figsize=(5.6, 4.0))
    axes = figure.add_axes((0.13, 0.14, 0.84, 0.72))
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel(f"Mean of the machine's and the manual {measure} ({mean_unit})")
    axes.set_ylabel(f"Machine − manual ({difference_unit})")
    axes.axhline(0, c="#bbbbbb", lw=0.8)
    axes.plot((machine + manual) / 2, machine - manual, "o", ms=5, alpha=0.6, mew=0, c=POINT_COLOUR)
    axes.axhline(summary["bias"], c=MARK_COLOUR, lw=1.4, label=f"Bias {summary['bias']:+.1f}")
    lower, upper = summary["limit_lower"], summary["limit_upper"]
    if not math.isnan(lower):
        label = f"95% limits of agreement {lower:+.1f} to {upper:+.1f}"
        axes.axhline(lower, c=MARK_COLOUR, lw=1, ls="--", label=label)
        axes.axhline(upper, c=MARK_COLOUR, lw=1, ls="--")
    axes.margins(0.08)
    figure.legend(loc="upper center", ncols=2, frameon=False, fontsize=9)
    return figure
