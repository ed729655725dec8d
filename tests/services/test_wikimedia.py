"""Against a stand-in that follows the documentation of the Action API, CirrusSearch and Wikimedia's limits."""

import csv
import io
import json
import math
import re
import time
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest
from albums import shot
from loopback import serving

import vedute
from vedute.metadata.tables import read_metadata_table
from vedute.places.geodesy import metres_between
from vedute.queries.places.articles import Articles
from vedute.services import commons, http, wikimedia

CONTACT = "you@example.org"


class Wikimedia:
    """Time passes only while the client sleeps."""

    def __init__(self):
        self.now, self.calls, self.refused, self.downloads = 0.0, [], 0, []
        self.articles, self.files, self.cap, self.warning, self.padding = [], [], 10_000, None, b""
        self.pictures = []
        for scene in range(3):
            shot(scene).resize((96, 72)).save(stream := io.BytesIO(), "JPEG")
            self.pictures.append(stream.getvalue())

    def sleep(self, seconds):
        self.now += seconds

    def __call__(self, request):
        url, is_known = urlsplit(request.path), CONTACT in request.headers["User-Agent"]
        if thumbnail := re.fullmatch(r"/(\d+)px-(\d+)\.jpg", url.path):
            self.downloads.append(self.now)
            is_allowed = is_known and int(thumbnail[1]) in (120, 250, 330, 500, 960, 1280, 1920, 3840)
            return request.reply(self.pictures[int(thumbnail[2]) % 3] + self.padding, 200 if is_allowed else 429)
        recent = [then for then in self.calls if then > self.now - 60 + 1e-6]
        if len(recent) >= (200 if is_known else 10):
            self.refused += 1
            return request.reply(status=429, Retry_After=math.ceil(recent[0] + 60 - self.now))
        self.calls.append(self.now)
        asked = dict(parse_qsl(url.query))
        reply = self.geosearch(asked) if "list" in asked else self.search(asked, request.server.url)
        return request.reply(json.dumps(reply).encode())

    def geosearch(self, asked):
        assert int(asked["gsradius"]) <= 10_000 and int(asked["gslimit"]) <= 500
        metres = metres_between(*map(float, asked["gscoord"].split("|")), *np.array(self.articles).T)
        nearest = [i for i in np.argsort(metres)[: int(asked["gslimit"])] if metres[i] <= int(asked["gsradius"])]
        pages = [dict(zip(("title", "lat", "lon"), (f"A{i}", *self.articles[i]), strict=True)) for i in nearest]
        return {"query": {"geosearch": pages}}

    def search(self, asked, url):
        offset, size, self.words = int(asked["gsroffset"]), int(asked["gsrlimit"]), asked["gsrsearch"]
        assert size <= 50 and asked["gsrnamespace"] == "6" and asked["formatversion"] == "2"
        if offset >= self.cap:
            return {"error": {"code": "cirrussearch-offset-too-large"}}
        found = self.files
        if near := re.search(r"nearcoord:(\d+)m,(\S+),(\S+)", self.words):
            found = [n for n in found if metres_between(*map(float, near.groups()[1:]), *place(n)) <= int(near[1])]
        if asked["gsrsort"] != "relevance":
            found = sorted(found, reverse=asked["gsrsort"].endswith("desc"))
        pages = [{"pageid": n, "title": f"File:Canal {n}.jpg", "index": i + 1} for i, n in enumerate(found)]
        pages = sorted(pages[offset : offset + size], key=lambda page: page["pageid"])
        reply = {"query": {"searchinfo": {"totalhits": len(found)}, "pages": pages}}
        if self.warning:
            reply["warnings"] = {"search": {"warnings": self.warning}}
        # The categories never fit in one reply, and what is finished is not sent again.
        for page in pages:
            is_boats = "clcontinue" in asked and page["pageid"] != 2
            page["categories"] = [{"title": "Category:" + ("Boats" if is_boats else "Venice, Italy")}]
            page |= {} if "clcontinue" in asked else described(page["pageid"], f"{url}/{asked['iiurlwidth']}px")
        if "clcontinue" not in asked:
            return reply | {"continue": {"clcontinue": "1|Boats", "continue": "||imageinfo|coordinates"}}
        more = {"continue": {"gsroffset": offset + size, "continue": "gsroffset||"}}
        return reply | {"batchcomplete": True} | (more if offset + size < len(found) else {})


def place(number):
    return 45 + number / 1000, 12.0


def described(number, url):
    dates = [
        "2014-05-23 10:00:03",
        '1911<div style="display: none;">date QS:P571,+1911-00-00T00:00:00Z/9</div>',
        "3 May 2006 (original upload date)",
    ]
    fields = {"Artist": '<a href="//x" title="User:A">Ada &amp; Co</a>', "LicenseShortName": "CC BY-SA 4.0"}
    fields["DateTimeOriginal"] = dates[number % 3]
    info = {"thumburl": f"{url}-{number}.jpg", "extmetadata": {k: {"value": v} for k, v in fields.items()}}
    return {"imageinfo": [info], "coordinates": [dict(zip(("lat", "lon"), place(number), strict=True))]}


@pytest.fixture
def site(monkeypatch, tmp_path):
    site = Wikimedia()
    clock = SimpleNamespace(monotonic=lambda: site.now, sleep=site.sleep, time=time.time)
    for module in (wikimedia, http):
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr("vedute.services.wikipedia.cache_folder", lambda: tmp_path)
    monkeypatch.delenv("VEDUTE_CONTACT", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving(site) as server:
        for name in ("VEDUTE_WIKIPEDIA", "VEDUTE_COMMONS_API"):
            monkeypatch.setenv(name, f"{server.url}/w/api.php")
        yield site
    wikimedia._paces.cache_clear()


def titles_near(places):
    articles = Articles(wikipedia=True)
    return [{article.title for article in articles.near(lat, lon, [], [])[0]} for lat, lon in places]


@pytest.mark.parametrize(("contact", "seconds"), [("", 121), (CONTACT, 8)])
def test_thirty_distant_places_are_all_answered_at_the_pace_allowed(site, monkeypatch, capsys, contact, seconds):
    monkeypatch.setenv("VEDUTE_CONTACT", contact)
    site.articles = [(float(lat), 12.0) for lat in range(1, 31)]
    assert titles_near(site.articles) == [{f"A{i}"} for i in range(30)]
    assert site.refused == 0 and site.now <= seconds + 1
    assert ("VEDUTE_CONTACT" in capsys.readouterr().err) == (not contact)


def test_a_wait_that_the_server_asks_for_is_kept_though_it_outlasts_the_deadline(site):
    site.articles, site.calls = [(45.0, 12.0)], [0.0] * 10  # by an earlier command
    assert titles_near(site.articles) == [{"A0"}] and (site.refused, site.now) == (1, 60)


@pytest.mark.parametrize(("articles", "most_calls"), [(400, 1), (4000, 15)])
def test_one_answer_serves_an_area_and_no_article_is_lost_in_a_crowded_one(site, articles, most_calls):
    random = np.random.default_rng(0)
    site.articles = (random.uniform(-0.03, 0.03, (articles, 2)) + [45, 12]).tolist()  # noqa: RUF005
    places = (random.uniform(-0.02, 0.02, (30, 2)) + [45, 12]).tolist()  # noqa: RUF005
    nearby = (np.flatnonzero(metres_between(*at, *np.array(site.articles).T) <= 500) for at in places)
    assert titles_near(places) == [{f"A{i}" for i in near} for near in nearby]
    assert (calls := len(site.calls)) <= most_calls
    titles_near(places[::-1])
    assert len(site.calls) == calls


def test_photos_from_commons_are_mined_with_their_credits(site, command, tmp_path):
    site.files = [3, 1, 2]
    options = ["--category", "Category:Grand_Canal", "--contact", CONTACT, "-o", tmp_path / "f"]
    assert command.json("fetch", "commons", "boats", *options)["photos"] == 3
    assert site.words == 'boats deepcat:"Grand Canal" filetype:bitmap'
    photos = vedute.mine(tmp_path / "f", tmp_path / "c").photos()
    assert [(photo.title, photo.taken) for photo in photos] == [
        ("Canal 3", "2014-05-23T10:00:03"),
        ("Canal 1", "1911"),
        ("Canal 2", None),
    ]
    assert (photos[0].owner, photos[0].tags, photos[0].lat) == ("Ada & Co", ("Venice, Italy", "Boats"), 45.003)
    row = next(csv.DictReader((tmp_path / "f/metadata.csv").read_text().splitlines()))
    assert (row["licence"], row["page"][-7:], row["search_rank"]) == ("CC BY-SA 4.0", "curid=3", "1")
    assert read_metadata_table(tmp_path / "f/metadata.csv")[2][1].tags == ("Venice, Italy",)
    assert not any(CONTACT.encode() in file.read_bytes() for file in (tmp_path / "f").iterdir())


def test_a_search_carries_on_and_reaches_past_the_cap(site, monkeypatch, tmp_path):
    site.files, site.cap = [n * 37 % 130 + 1 for n in range(130)], 100
    monkeypatch.setattr(commons, "REACHABLE", 100)
    assert vedute.fetch_commons("a", tmp_path / "f", limit=10, contact=CONTACT).photos == 10
    fetched = vedute.fetch_commons("a", tmp_path / "f", contact=CONTACT)
    assert (fetched.photos, fetched.downloaded, fetched.total, fetched.warnings) == (130, 120, 130, ())
    calls = len(site.calls)
    assert vedute.fetch_commons("a", tmp_path / "f", contact=CONTACT).downloaded == 0 and len(site.calls) == calls


@pytest.mark.parametrize(("area", "photos"), [({"bbox": "11.9,45.0025,12.1,45.0055"}, 3), ({"near": "45,12"}, 10)])
def test_an_area_gives_only_its_own_photos(site, tmp_path, area, photos):
    site.files = [*range(1, 11), 900]
    assert vedute.fetch_commons(None, tmp_path / "f", contact=CONTACT, **area).photos == photos


def test_downloads_keep_to_the_bandwidth_and_the_sites_warning_is_passed_on(site, monkeypatch, tmp_path):
    site.files, site.padding, site.warning = list(range(1, 13)), bytes(10**5), "Too many categories."
    monkeypatch.setattr(commons, "_BYTES_IN_TEN_SECONDS", 3 * 10**5)
    assert vedute.fetch_commons("a", tmp_path / "f", contact=CONTACT).warnings == (
        "Commons says: Too many categories.",
    )
    assert len(site.downloads) == 12 and site.now >= 20


@pytest.mark.parametrize(
    ("text", "contact", "message"), [("a", None, "--contact"), ("a", "me\r\nX: y", "email"), ("", CONTACT, "say what")]
)
def test_nothing_is_sent_without_a_query_and_a_contact(site, tmp_path, text, contact, message):
    with pytest.raises(vedute.UsageError, match=message):
        vedute.fetch_commons(text, tmp_path / "f", contact=contact)
    assert not site.calls and not (tmp_path / "f").exists()
