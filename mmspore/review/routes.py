"""The page's addresses. Each reads its arguments and makes one call."""

import io
import math
import tempfile
from collections.abc import Container
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from flask import Blueprint, Response, abort, redirect, request, send_file, send_from_directory

from mmspore.errors import UserError
from mmspore.io.tables.starters import write_starter_sheet
from mmspore.pipeline.options import GerminationOptions

from .examples import command_line
from .pictures import as_jpeg, surroundings
from .workspace import Workspace

_STATIC = Path(__file__).with_name("static")
# Windows can have these registered wrongly, and a browser then refuses the modules.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html"}
_SHOWN = (".html", ".jpg", ".svg", ".csv")
# The report has scripts of its own. In a sandbox they can reach nothing of the review's.
_REPORT_HEADERS = {
    "Content-Security-Policy": "sandbox allow-scripts allow-modals allow-downloads; "
    "default-src 'self' data: blob: 'unsafe-inline'; connect-src 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "cross-origin",
}


def make_routes(workspace: Workspace) -> Blueprint:
    routes = Blueprint("review", __name__)

    @routes.get("/")
    @routes.get("/static/<file>")
    def page(file: str = "index.html") -> Response:
        return send_from_directory(_STATIC, file, mimetype=_TYPES.get(Path(file).suffix))

    @routes.get("/workspace")
    def overview() -> Any:
        return dict(
            title=workspace.folder.name,
            results=workspace.results.view() if workspace.has_results else None,
            has_setup=workspace.has_setup,
            generation=workspace.generation,
        )

    @routes.get("/status")
    def status() -> Any:
        return workspace.status(request.args.get("since", 0, int))

    _add_setup(routes, workspace)
    _add_editing(routes, workspace)
    _add_checking(routes, workspace)
    return routes


def _add_setup(routes: Blueprint, workspace: Workspace) -> None:
    def options() -> GerminationOptions:
        scale = _given("um_per_px", float, required=False)
        chosen = workspace.setup.options(_given("model", str), _given("sheet", str))
        return replace(chosen, um_per_px=scale, trust_model=_given("trust_model", bool))

    @routes.get("/setup")
    def setup() -> Any:
        return workspace.setup.view()

    @routes.get("/setup/picture")
    def plain_picture() -> Response:
        return _jpeg(workspace.setup.pixels(_image(workspace.setup.images)))

    @routes.post("/setup/examples")
    def examples() -> Any:
        boxes = np.sort(_points("boxes", least=0, pairs=2).reshape(-1, 2, 2), axis=1).reshape(-1, 4)
        workspace.setup.save_examples(_image(workspace.setup.images), boxes)
        return {}

    @routes.post("/setup/preview")
    def preview() -> Any:
        name = _image(workspace.setup.images)
        return workspace.setup.preview(name, replace(options(), samples=None))

    @routes.post("/setup/command")
    def command() -> Any:
        return dict(command=command_line(options()))

    @routes.post("/setup/sheet")
    def upload_sheet() -> Any:
        file = request.files["sheet"]
        return dict(sheet=workspace.setup.save_sheet(file.filename or "", file.read()))

    @routes.get("/setup/samples.xlsx")
    def starter_sheet() -> Response:
        with tempfile.TemporaryDirectory() as folder:
            write_starter_sheet(workspace.setup.images, path := Path(folder, "samples.xlsx"))
            return send_file(io.BytesIO(path.read_bytes()), None, True, path.name)

    @routes.post("/setup/measure")
    def measure() -> Any:
        workspace.measure(options())
        return {}


def _add_editing(routes: Blueprint, workspace: Workspace) -> None:
    def image() -> str:
        return _image(workspace.results.run.source.images)

    @routes.get("/picture")
    def picture() -> Response:
        return _jpeg(workspace.results.pixels(image())())

    @routes.get("/field")
    def field() -> Any:
        return workspace.results.field_view(image())

    @routes.post("/edit/<action>")
    def edit(action: str) -> Any:
        results, name = workspace.results, image()
        change, number = results.corrections, _given("id", int, action not in ("add", "check"))
        if _given("generation", int) != workspace.generation:
            raise UserError("The folder has been measured again, so that change was not made.")
        before = results.run.edit_stamp(name)
        match action:
            case "call":
                change.set_class(name, number, _given("label", int, required=False))
            case "remove":
                change.remove(name, number)
            case "add":
                number = change.add(name, _points("points")[:2], _given("label", int))
            case "tube":
                change.draw_tube(name, number, _points("points"), _given("another", bool))
            case "clear":
                change.clear_tubes(name, number)
            case "check":
                change.check(name, _given("checked", bool))
            case _:
                abort(404)
        results.tallies.notice_edits()
        return results.field_view(name, number) | dict(id=number, before=before)

    @routes.post("/undo")
    def undo() -> Any:
        return dict(name=workspace.results.corrections.undo())

    @routes.get("/queue")
    def queue() -> Any:
        tallies = workspace.results.tallies
        tallies.notice_edits()
        tallies.settled.wait(2)
        return dict(queue=tallies.queue(), settled=tallies.settled.is_set())

    @routes.post("/publish")
    def publish() -> Any:
        workspace.publish()
        return {}

    @routes.get("/report")
    def report() -> Any:
        """A tab must open at the click, or the browser blocks it. So it waits here."""
        if (job := workspace.writing) and job.running:
            return send_from_directory(_STATIC, "waiting.html", mimetype="text/html")
        if job and job.error and workspace.results.is_behind():
            return Response(job.error, mimetype="text/plain")
        return redirect("results/report.html")

    @routes.get("/results/<path:file>")
    def result_file(file: str) -> Response:
        out = workspace.out.resolve()
        path = (out / file.replace("\0", "")).resolve()
        if not (path.is_relative_to(out) and path.suffix in _SHOWN and path.is_file()):
            abort(404)
        response = send_file(path)
        response.headers.update(_REPORT_HEADERS)
        return response


def _add_checking(routes: Blueprint, workspace: Workspace) -> None:
    @routes.get("/blind")
    def blind() -> Any:
        questions = workspace.results.blind_check.questions()
        return dict(answered=[each.answer is not None for each in questions])

    @routes.post("/blind/draw")
    def draw() -> Any:
        tallies = workspace.results.tallies
        tallies.settled.wait()
        counts = {n: row["count"] for n, row in tallies.rows.items() if row.get("left_out") == ""}
        workspace.results.blind_check.draw(counts)
        return blind()

    @routes.get("/blind/<int:index>.jpg")
    def blind_picture(index: int) -> Response:
        results = workspace.results
        for question in results.blind_check.questions()[index : index + 1]:
            if question.image in results.run.source.images:
                return _jpeg(surroundings(results.pixels(question.image)(), np.array(question.box)))
        abort(404)

    @routes.post("/blind/<int:index>")
    def answer(index: int) -> Any:
        workspace.results.blind_check.answer(index, _given("answer", str))
        return {}

    @routes.get("/blind/summary")
    def agreement() -> Any:
        return dict(summary=workspace.results.blind_check.summary())

    @routes.post("/learn/<any(start, stop, adopt):action>")
    def learn(action: str) -> Any:
        if action == "start":
            workspace.learn(_given("minutes", float))
        else:
            (workspace.stop_learning if action == "stop" else workspace.adopt_model)()
        return {}


def _given(name: str, kind: type, required: bool = True) -> Any:
    body = request.get_json()
    value = body.get(name) if isinstance(body, dict) else None
    if value is None and not required:
        return None
    fits = type(value) is kind or (kind is float and type(value) is int)
    if not fits or (isinstance(value, float) and not math.isfinite(value)):
        abort(400, f"'{name}' is missing or is of the wrong kind.")
    return value


def _points(name: str, least: int = 1, pairs: int = 1) -> np.ndarray:
    """(P, 2) from x, y, x, y…, which come `pairs` at a time."""
    values = _given(name, list)
    if not all(type(value) in (int, float) and abs(value) < 1e6 for value in values):
        abort(400, f"'{name}' must be numbers.")
    if len(values) % (2 * pairs) or len(values) < 2 * least:
        abort(400, f"'{name}' must be points.")
    return np.array(values, float).reshape(-1, 2)


def _image(names: Container[str]) -> str:
    """Pictures are asked for by their names in the run, and never by a path."""
    name = request.args.get("name") if request.method == "GET" else _given("name", str)
    if name is None or name not in names:
        abort(404, "There is no such image.")
    return name


def _jpeg(pixels: np.ndarray) -> Response:
    return Response(as_jpeg(pixels), mimetype="image/jpeg")
