"""Marking examples, checking and correcting in one window."""

import logging
import webbrowser
from collections.abc import Sequence
from pathlib import Path

from mmspore.review.server import Server
from mmspore.review.workspace import Workspace

log = logging.getLogger(__name__)


def review(
    folder: Path | str,
    *,
    out: Path | None = None,
    port: int = 0,
    browser: bool = True,
    imports: Sequence[str] = (),
) -> None:
    """Serve the page for a folder of images or of results, until Ctrl+C."""
    workspace = Workspace(Path(folder), out, imports)
    server = Server(workspace, port)
    # A folder that cannot be opened is refused here, and not in the page.
    _ = workspace.results if workspace.has_results else workspace.setup
    log.info("Open %s\nEdits are saved as you make them. Press Ctrl+C to stop.", server.address)
    if browser:
        webbrowser.open(server.address)
    server.run()
    workspace.close()
