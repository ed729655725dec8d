"""The app among other programs: a network, an object store, and servers of tiles and articles that fail."""

import io
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from driving import expect, visit
from loopback import serving

import vedute

# Runs in a network namespace of its own, where this address from the documentation range is the only other one.
OWN_NETWORK = [
    "unshare",
    "--net",
    "--map-root-user",
    "sh",
    "-c",
    'ip link set lo up && ip addr add 192.0.2.1 dev lo && "$@"',
    "sh",
]
VISITOR = """
import json, subprocess, sys, urllib.parse, httpx

command = [sys.executable, "-m", "vedute", "serve", sys.argv[1], "--host", "0.0.0.0", "--json"]
with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
    try:
        started = json.loads(server.stdout.readline())
        address, token = f"http://192.0.2.1:{urllib.parse.urlsplit(started['url']).port}", started["token"]
        client = httpx.Client(base_url=address, trust_env=False, timeout=100, follow_redirects=True)
        client.headers["accept"] = "text/html"
        answers = [client.get("/"), client.get("/api/views"), client.get("/", params={"token": token[::-1]})]
        answers += [client.get("/api/views", headers={"authorization": f"Bearer {token}"})]
        answers += [client.get("/", params={"token": token}), client.get("/api/views")]
        print(json.dumps([token, [(a.status_code, a.headers["content-type"].split(";")[0]) for a in answers]]))
    finally:
        server.terminate()
"""


def test_beyond_loopback_the_command_makes_up_a_token_and_answers_only_to_it(mined_crowd):
    pytest.importorskip("fastapi")
    if not shutil.which("unshare") or subprocess.run([*OWN_NETWORK, "true"], capture_output=True).returncode:
        pytest.skip("this test needs a network namespace of its own")
    done = subprocess.run(
        [*OWN_NETWORK, sys.executable, "-c", VISITOR, mined_crowd.collection.path], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    token, answers = json.loads(done.stdout)
    assert len(token) >= 32
    page, data = "text/html", "application/json"
    assert answers == [[401, page], [401, data], [401, page], [200, data], [200, page], [200, data]]


def test_a_zip_fetches_originals_from_an_object_store(serve, mined_crowd, tmp_path, monkeypatch):
    boto3, moto, s3fs = (pytest.importorskip(name) for name in ("boto3", "moto.server", "s3fs"))
    kept, lost = (Path(view.path) for view in mined_crowd.collection.views(2))
    server = moto.ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        settings = {"ENDPOINT_URL": "http://{}:{}".format(*server.get_host_and_port()), "EC2_METADATA_DISABLED": "true"}
        settings |= {"DEFAULT_REGION": "us-east-1", "ACCESS_KEY_ID": "dummy", "SECRET_ACCESS_KEY": "dummy"}
        for name, value in settings.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        bucket = boto3.resource("s3").create_bucket(Bucket="zipped")
        for path in kept, lost:
            bucket.put_object(Key=f"trip/{path.name}", Body=path.read_bytes())
        collection = vedute.mine("s3://zipped/trip", tmp_path / "remote.vedute")
        collection.pin(kept.name, lost.name)
        bucket.Object(f"trip/{lost.name}").delete()
        zipped = serve(collection).get("/api/selection.zip").content
    finally:
        server.stop()
        s3fs.S3FileSystem.clear_instance_cache()
    with zipfile.ZipFile(io.BytesIO(zipped)) as archive:
        original, stand_in, note = map(archive.read, archive.namelist())
    assert (original, stand_in) == (kept.read_bytes(), collection.thumbnail(lost.name))
    assert lost.name in note.decode()


def test_the_map_says_that_tiles_and_articles_are_missing_and_still_works(page, serve, mined_crowd, monkeypatch):
    with serving(lambda request: request.reply(status=404)) as broken:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("VEDUTE_WIKIPEDIA", f"{broken.url}/wiki")
        client = serve(mined_crowd.collection, wikipedia=True, tiles=f"{broken.url}/{{z}}/{{x}}/{{y}}.png")
        visit(page, client, "/map")
        expect(page.get_by_text("Wikipedia's articles are missing")).to_be_visible()
        expect(page.locator(".photo-mark").first).to_be_visible()
        assert len(broken.requests) == 1
        page.get_by_role("button", name="Show streets").click()
        expect(page.get_by_text("Streets could not be loaded")).to_be_visible()
        page.get_by_role("button", name="Hide streets").click()
        expect(page.get_by_text("Streets could not be loaded")).to_be_hidden()
        page.goto("about:blank")
        answer = client.get("/search", params={"photo": mined_crowd.collection.views(1)[0].photo}).text
    assert "articles are missing" in answer and "The same thing" in answer
    page.errors[:] = [error for error in page.errors if "404" not in error]


def test_a_route_asks_wikipedia_about_a_few_stops_and_needs_no_dates(serve, mined_crowd, tmp_path, monkeypatch):
    photos = [shutil.copy(view.path, tmp_path / f"{view.rank}.jpg") for view in mined_crowd.collection.views(24)]
    rows = (f"{path.name},{45 + number / 100},12\n" for number, path in enumerate(photos))
    (tmp_path / "walk.csv").write_text("photo,lat,lon\n" + "".join(rows))
    walk = vedute.mine(photos, tmp_path / "walk.vedute", metadata=tmp_path / "walk.csv")
    with serving(lambda request: request.reply(b'{"query": {"geosearch": []}}')) as wikipedia:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("VEDUTE_WIKIPEDIA", f"{wikipedia.url}/wiki")
        monkeypatch.setenv("VEDUTE_CACHE", str(tmp_path))
        html = serve(walk, wikipedia=True).get("/map/routes").text
    monkeypatch.setattr("vedute.web.pages.finding._MAX_UNDATED_STOPS", 23)
    assert "too many stops" in serve(vedute.open(walk.path)).get("/map/routes").text
    assert "24 stops" in html and "follows their names" in html
    assert 0 < len(wikipedia.requests) <= 12


def test_a_gazetteer_that_goes_missing_costs_only_the_names(serve, mined_crowd, tmp_path):
    (gazetteer := tmp_path / "places.csv").write_text("title,lat,lon\nOld Tower,45,12\n")
    client, photo = serve(mined_crowd.collection, gazetteer=gazetteer), mined_crowd.collection.views(1)[0].photo
    gazetteer.unlink()
    for path in "/search", "/scenes", "/map/routes", "/api/locate":
        assert "names are missing" in client.get(path, params={"photo": photo}).raise_for_status().text
