"""A polite client for the Wikimedia Commons API: one request at a time, and Retry-After obeyed."""

import re
import time
from collections.abc import Iterator
from html.parser import HTMLParser
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter, Retry

from dua.base.errors import DuaError

API = "https://commons.wikimedia.org/w/api.php"
_FREE = re.compile(
    r"(cc0|cc[ -]by|public domain|pd\b|gfdl|fal\b|attribution|no restrictions)(?!.*\bn[cd]\b)", re.IGNORECASE
)
_LARGEST, _MOST_PAGES, _ATTEMPTS = 20 * 2**20, 40, 3
_RESUME = "run the same command again to resume"


class Commons:
    """One session with the API."""

    def __init__(self, contact: str, api: str = API, pause: float = 1) -> None:
        if not (contact.strip() and contact.isascii() and contact.isprintable()):
            raise DuaError("Wikimedia asks for a contact: give your e-mail or web address, in ASCII")
        self.api, self.pause, self.session = api, pause, requests.Session()
        self.session.headers["User-Agent"] = f"dua-scrape/1 ({contact.strip()}) python-requests"
        retry = Retry(total=6, connect=1, backoff_factor=pause, status_forcelist=(429, 500, 502, 503, 504))
        for scheme in ("http://", "https://"):
            self.session.mount(scheme, HTTPAdapter(max_retries=retry))

    def search(self, words: str) -> Iterator[dict[str, str]]:
        """Freely licensed files, best match first."""
        query = {
            "action": "query", "format": "json", "formatversion": "2", "generator": "search", "gsrnamespace": "6",
            "gsrsearch": f"filetype:bitmap {words}", "gsrlimit": "50", "prop": "imageinfo",
            "iiprop": "url|mime|size|extmetadata", "iiurlwidth": "330",
            "iiextmetadatafilter": "LicenseShortName|Artist",
        }  # fmt: skip
        continuation: dict[str, str] = {}
        for _ in range(_MOST_PAGES):
            reply = self._ask(query | continuation)
            for page in sorted(reply.get("query", {}).get("pages", []), key=lambda page: page.get("index", 0)):
                info = (page.get("imageinfo") or [{}])[0]
                facts = {key: _plain(fact.get("value", "")) for key, fact in (info.get("extmetadata") or {}).items()}
                licence = facts.get("LicenseShortName", "")
                if "thumburl" in info and _FREE.match(licence):
                    credit = {
                        "licence": licence,
                        "author": facts.get("Artist", ""),
                        "page": info.get("descriptionurl", ""),
                    }
                    yield {"title": page["title"], "address": info["thumburl"], **credit}
            if not (continuation := reply.get("continue", {})):
                return

    def _ask(self, query: dict[str, str]) -> Any:
        for _ in range(_ATTEMPTS):
            response = self._get(self.api, params=query)
            try:
                reply = response.json()
            except requests.RequestException:
                reply = {"error": f"status {response.status_code} without JSON"}
            if isinstance(reply, dict) and "error" not in reply:
                return reply
            wait = response.headers.get("Retry-After")
            time.sleep(Retry().parse_retry_after(wait) if wait else 5 * self.pause)
        raise DuaError(f"{self.api} keeps answering with an error ({reply!s:.200}); {_RESUME}")

    def download(self, address: str) -> bytes | None:
        """None for a file that is gone, too large, or on a host other than the API's or Wikimedia's."""
        target, own = urlsplit(address), urlsplit(self.api)
        wikimedia = (
            self.api == API and re.fullmatch(r"[\w-]+\.wikimedia\.org", target.netloc) and target.scheme == "https"
        )
        if not wikimedia and (target.scheme, target.netloc) != (own.scheme, own.netloc):
            return None
        content = bytearray()
        with self._get(address, stream=True) as response:
            if response.status_code in (401, 403):
                raise DuaError(f"{target.netloc} refuses these requests; check the contact, then {_RESUME}")
            try:
                for block in response.iter_content(2**16) if response.status_code == 200 else ():
                    content += block
                    if len(content) > _LARGEST:
                        return None
            except requests.RequestException as error:
                raise DuaError(f"the download of {address} broke off; {_RESUME}") from error
        return bytes(content) or None

    def _get(self, address: str, **options: Any) -> requests.Response:
        time.sleep(self.pause)
        try:
            return self.session.get(address, timeout=60, allow_redirects=False, **options)
        except requests.RequestException as error:
            raise DuaError(f"{urlsplit(address).netloc} cannot be reached or stays busy; {_RESUME}") from error


def _plain(html: object) -> str:
    texts: list[str] = []

    class Text(HTMLParser):
        def handle_data(self, data: str) -> None:
            texts.append(data)

    parser = Text()
    parser.feed(str(html))
    parser.close()
    return " ".join("".join(texts).split())
