from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from mmspore.assay.agreement import compare_with_manual
from mmspore.assay.dose_response import fit_dose_response
from mmspore.visualization.agreement_plot import plot_agreement
from mmspore.visualization.curve_plots import plot_curve
from mmspore.visualization.svg import figure_svg


def plotted(germinated=(90, 80, 45, 10), total=100, **columns):
    table = pd.DataFrame(dict(dose=[0, 0.1, 1, 10], total=total, germinated=germinated, **columns))
    return plot_curve(fit_dose_response(table).by_dose[0], "Germination (%)")


def texts(figure):
    root = ElementTree.fromstring(figure_svg(figure))
    return [element.text for element in root.findall(".//{*}text")]


def test_the_control_is_drawn_beside_an_axis_break():
    (axes,) = plotted().axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["0", "0.1", "1", "10"]
    (gap,) = (line.get_xdata() for line in axes.lines if line.get_gid() == "axis-break")
    (points,) = (line.get_xydata() for line in axes.lines if line.get_marker() == "o")
    assert points[0, 0] < min(gap) < max(gap) < points[1, 0]
    assert list(points[:, 1]) == pytest.approx([90, 80, 45, 10])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["<b>x</b>", r"$\bad$", "孢子", "a\x1bb"])
def test_names_stay_text(name):
    shown = texts(plotted(compound=name, unit=name))
    assert {name.replace("\x1b", " "), f"Dose ({name})".replace("\x1b", " ")} <= set(shown)


def test_a_curve_without_a_fit_shows_why():
    assert "EC50 not fitted: no germination" in texts(plotted([0] * 4))
    assert "EC50 not fitted: nothing was measured" in texts(plotted([0] * 4, total=0))


def test_bland_altman_plots_differences_against_means():
    manual = pd.DataFrame(dict(image=["a", "b"], spores=100, germinated=[10, 80]))
    figure = plot_agreement(compare_with_manual(manual.assign(germinated=[14, 80]), manual))
    (points,) = (line.get_xydata() for line in figure.axes[0].lines if line.get_marker() == "o")
    np.testing.assert_allclose(points, [[12, 4], [80, 0]])
    assert "Bias +2.0" in texts(figure)
