"""What run.json says of where a run's objects came from."""

from collections.abc import Mapping
from typing import Any


def models_of(run: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The model that ran, or those that wrote the label files that were counted."""
    return [run["model"]] if "model" in run else run.get("labels", {}).get("models", [])
