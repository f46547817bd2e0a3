import io
import json
import shutil
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

import pytest

from dua.base.errors import DuaError
from dua.data.web.manifest import fetch_manifest
from tests.support import photograph, save, serving

TITLES = ["File:../../escape.jpg", "File:=cmd|' /C calc'!A0.jpg", "File:a\nb\x00.jpg", "File:" + "長" * 300]


def jpeg(image):
    stream = io.BytesIO()
    image.save(stream, "JPEG")
    return stream.getvalue()


class FakeCommons:
    """Ten results in pages of four: 4 is broken, 5 is not free, 6 copies a training image, 7 is gone."""

    def __init__(self):
        self.files = {index: jpeg(photograph(index)) for index in (0, 1, 2, 3, 5, 8, 9)}
        self.files |= {4: b"<html>", 6: jpeg(photograph(99).resize((330, 220)))}
        self.requests, self.troubles, self.elsewhere = [], [], None

    def __call__(self, request):
        self.requests.append(request.path)
        assert "me@example.org" in request.headers["User-Agent"]
        if self.troubles and (trouble := self.troubles.pop(0)):
            return trouble
        if request.path.startswith("/thumb/"):
            content = self.files.get(int(request.path.split("/")[2]))
            return (200, content) if content else (404, b"")
        query = {key: value for key, (value,) in parse_qs(urlsplit(request.path).query).items()}
        assert (query["generator"], query["gsrnamespace"], query["formatversion"]) == ("search", "6", "2")
        if query["gsrsearch"] != "filetype:bitmap staircase interior":
            return 200, b'{"batchcomplete": true}'
        start, host = int(query.get("gsroffset", 0)), self.elsewhere or f"http://{request.headers['Host']}"
        end = min(start + min(4, int(query["gsrlimit"])), 10)
        reply = {"query": {"pages": [self.page(index, host) for index in range(start, end)][::-1]}}
        more = {"continue": {"gsroffset": end, "continue": "gsroffset||"}} if end < 10 else {}
        return 200, json.dumps(reply | more).encode()

    def page(self, index, host):
        licence = "CC BY-NC 2.0" if index == 5 else "CC BY-SA 4.0"
        facts = {"LicenseShortName": {"value": licence}, "Artist": {"value": '<a href="//x">Ann &amp; Bo</a>'}}
        info = {"thumburl": f"{host}/thumb/{index}", "descriptionurl": f"{host}/wiki/{index}", "extmetadata": facts}
        return {"title": TITLES[index % 4], "index": index + 1, "imageinfo": [info]}


@pytest.fixture
def scraping(dua, tmp_path):
    save(photograph(99), tmp_path / "training/a.png")

    @contextmanager
    def against(commons):
        with serving(commons) as address:
            options = ["--api", f"{address}/w/api.php", "--pause", "0", "--training", tmp_path / "training"]
            options += ["--category", "stairscase", "--category", "bar", "--contact", "me@example.org"]
            yield lambda *more: dua("scrape", "-o", tmp_path / "web.json", *options, *more)

    return against


def listed(tmp_path):
    return json.loads((tmp_path / "web.json").read_text())["photographs"]


def test_paging_rate_limits_and_hostile_names(scraping, tmp_path, monkeypatch):
    commons, waits = FakeCommons(), []
    commons.troubles = [(429, b"", {"Retry-After": 7}), (200, b""), None, (429, b"", {"Retry-After": 3})]
    monkeypatch.setattr("time.sleep", waits.append)
    with scraping(commons) as scrape:
        outcome = scrape()
    assert outcome.status == 0
    assert "bar: found only 0 of 30" in outcome.err
    assert [wait for wait in waits if wait] == [7, 3]
    assert [entry["address"][-1] for entry in listed(tmp_path)] == list("012389")
    assert {(entry["licence"], entry["author"]) for entry in listed(tmp_path)} == {("CC BY-SA 4.0", "Ann & Bo")}
    assert {path.name for path in tmp_path.iterdir()} == {"cache", "training", "web.json"}


def test_an_interrupted_scrape_resumes(scraping, tmp_path):
    commons = FakeCommons()
    commons.troubles = [None] * 3 + [(503, b"")] * 99
    with scraping(commons) as scrape:
        assert "again to resume" in scrape("--per-category", "4").err
        assert len(listed(tmp_path)) == 2
        commons.requests.clear()
        commons.troubles.clear()
        assert scrape("--per-category", "4").status == 0
    assert [path for path in commons.requests if "thumb" in path] == [f"/thumb/{index}" for index in (4, 6, 7, 8, 9)]


def test_one_bad_file_blocks_nothing_and_a_moved_one_is_followed(scraping, tmp_path):
    commons = FakeCommons()

    def answer(request):
        query = {key: value for key, (value,) in parse_qs(urlsplit(request.path).query).items()}
        start, limit = int(query.get("gsroffset", 0)), int(query.get("gsrlimit", 0))
        assert "maxlag" in query or not query
        if start <= 2 < start + limit:
            return 200, b'{"error": {"code": "urlparamnormal"}}'
        odd = {"/thumb/0": (429, b""), "/thumb/1": (301, b"", {"Location": "/thumb/1/moved"})}
        return odd.get(request.path) or commons(request)

    with scraping(answer) as scrape:
        assert scrape().status == 0
    assert [entry["address"][-1] for entry in listed(tmp_path)] == list("1389")


def test_a_manifest_gives_the_same_set_again(scraping, tmp_path):
    commons, notes = FakeCommons(), {}
    with scraping(commons) as scrape:
        scrape("--per-category", "4")
        shutil.rmtree(tmp_path / "cache")
        commons.files[1] = jpeg(photograph(77))
        fetched = fetch_manifest(tmp_path / "web.json", tmp_path / "set", notes)
    assert [path.read_bytes() for path in fetched["stairscase"]] == [commons.files[index] for index in (0, 2, 3)]
    assert ["has changed or gone" in note for note in notes] == [True]


def test_addresses_on_other_hosts_are_not_followed(scraping, tmp_path):
    commons, other = FakeCommons(), FakeCommons()
    with serving(other) as commons.elsewhere, scraping(commons) as scrape:
        scrape()
    assert (listed(tmp_path), other.requests) == ([], [])


def test_another_file_is_not_taken_for_a_manifest(scraping, tmp_path):
    (tmp_path / "web.json").write_text("my notes")
    with scraping(FakeCommons()) as scrape:
        assert "no manifest" in scrape().err
    with pytest.raises(DuaError, match="no manifest"):
        fetch_manifest(tmp_path / "web.json", tmp_path / "set", {})
    assert (tmp_path / "web.json").read_text() == "my notes"
