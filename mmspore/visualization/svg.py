"""Figures as SVG."""

import io
import warnings

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.text import Text


def figure_svg(figure: Figure) -> str:
    """The figure, with its text left as text, so that the viewer's fonts draw any script."""
    for text in figure.findobj(Text):
        # Users' names hold dollar signs, and sometimes control characters, which XML forbids.
        printable = (c if c.isprintable() or c == "\n" else " " for c in text.get_text())
        text.set(text="".join(printable), parse_math=False)
    svg = io.StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "mmspore"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()
