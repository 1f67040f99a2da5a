"""What the server of `review` refuses."""

import json

import pytest

from mmspore.cli.main import main
from mmspore.review.server import Server, make_app
from mmspore.review.workspace import Workspace

OWN = {"Origin": "http://localhost"}
REMOVAL = dict(name="a.png", id=1, generation=0)


@pytest.fixture
def client(lab):
    lab.add("a.png", 4)
    lab.tables()
    workspace = Workspace(lab.out)
    yield make_app(workspace, "token").test_client()
    workspace.results.close()


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/token/edit/remove", OWN, 200),
        ("/edit/remove", OWN, 403),
        ("/tokén/edit/remove", OWN, 403),
        ("/token/edit/remove", {}, 403),
        ("/token/edit/remove", {"Origin": "null"}, 403),
        ("/token/edit/remove", {"Origin": "http://localhost:81"}, 403),
        ("/token/edit/remove", {"Origin": "http://other.test", "Host": "other.test"}, 400),
    ],
)
def test_only_the_page_itself_can_edit(lab, client, path, headers, status):
    assert client.post(path, json=REMOVAL, headers=headers).status_code == status
    assert (lab.out / "edits/a.png.json").exists() == (status == 200)


def test_reading_needs_the_token_and_our_own_host(client):
    assert client.get("/token/field?name=a.png").status_code == 200
    assert client.get("/").status_code == client.get("/static/main.js").status_code == 403
    assert client.get("/token/", headers={"Host": "other.test"}).status_code == 400
    assert client.get("/token/status", headers={"Origin": "http://other.test"}).status_code == 403


def test_nothing_outside_the_folder_is_served(lab, client):
    (lab.folder / "private.csv").write_text("private")
    (lab.out / "link.csv").symlink_to(lab.folder / "private.csv")
    (lab.folder / "private.png").write_bytes((lab.images / "a.png").read_bytes())
    assert client.get("/token/results/images.csv").status_code == 200
    for path in (
        "results/../private.csv",
        "results/%2e%2e%2fprivate.csv",
        f"results/{lab.folder}/private.csv",
        "results/link.csv",
        "results/run.json",
        "static/..%2fserver.py",
        "picture?name=../private.png",
        f"picture?name={lab.folder}/private.png",
    ):
        assert client.get(f"/token/{path}", follow_redirects=True).status_code == 404, path


@pytest.mark.parametrize(
    ("action", "details", "status"),
    [
        ("call", dict(label=7), 409),
        ("call", dict(label="Ag"), 400),
        ("remove", dict(id=99), 409),
        ("remove", dict(generation=1), 409),
        ("add", dict(points=[1, 2, 3], label=0), 400),
        ("add", dict(points=[float("nan"), 2], label=0), 400),
        ("add", dict(points=[-90, -90], label=0), 409),
    ],
)
def test_a_bad_edit_is_explained_and_saves_nothing(lab, client, action, details, status):
    response = client.post(f"/token/edit/{action}", json=REMOVAL | details, headers=OWN)
    assert response.status_code == status and response.json["error"]
    assert not (lab.out / "edits").exists()


def test_modules_that_a_folder_names_are_not_imported(lab, client):
    record = json.loads((lab.out / "run.json").read_bytes())
    record["settings"]["imports"] = ["a_strangers_module"]
    (lab.out / "run.json").write_text(json.dumps(record))
    assert Workspace(lab.out).results.run.source.model.imports == ()


def test_the_command_names_what_stops_it(lab, client, capsys):
    server = Server(Workspace(lab.out))
    host, port = server.address.split("/")[2].split(":")
    assert host == "127.0.0.1"
    (lab.folder / "empty").mkdir()
    for arguments, cause in (
        ([lab.out, "--port", port], "--port"),
        ([lab.folder / "gone"], "no such folder"),
        ([lab.folder / "empty"], "no images"),
    ):
        assert main(["review", *map(str, arguments), "--no-browser"]) == 2
        assert cause in capsys.readouterr().err
    server.close()
