"""A polite client for the Wikimedia Commons API: one request at a time, and Retry-After obeyed."""

import re
import time
from collections.abc import Iterator
from html.parser import HTMLParser
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
from requests.adapters import HTTPAdapter, Retry

from dua.base.errors import DuaError

API = "https://commons.wikimedia.org/w/api.php"
_FREE = re.compile(
    r"(cc0|cc[ -]by|public domain|pd\b|gfdl|fal\b|attribution|no restrictions)(?!.*\bn[cd]\b)", re.IGNORECASE
)
_LARGEST, _PAGE, _MOST_REQUESTS, _ATTEMPTS, _MOST_REDIRECTS = 20 * 2**20, 50, 200, 3, 5
_NO_THUMBNAIL = "urlparamnormal"
_MOST_FAILED_FILES = 3  # in a row. One is a file that cannot be rendered; more are a server that is busy
_BUSY = (429, 500, 502, 503, 504)
_RESUME = "run the same command again to resume"


class Commons:
    """One session with the API."""

    def __init__(self, contact: str, api: str = API, pause: float = 1) -> None:
        if not (contact.strip() and contact.isascii() and contact.isprintable()):
            raise DuaError("Wikimedia asks for a contact: give your e-mail or web address, in ASCII")
        self.api, self.pause, self.session = api, pause, requests.Session()
        self._failed_files = 0
        self.session.headers["User-Agent"] = f"dua-scrape/1 ({contact.strip()}) python-requests"
        retry = Retry(total=6, connect=1, backoff_factor=pause, status_forcelist=_BUSY, raise_on_status=False)
        for scheme in ("http://", "https://"):
            self.session.mount(scheme, HTTPAdapter(max_retries=retry))

    def search(self, words: str) -> Iterator[dict[str, str]]:
        """Freely licensed files, best match first."""
        query = {
            "action": "query", "format": "json", "formatversion": "2", "generator": "search", "gsrnamespace": "6",
            "gsrsearch": f"filetype:bitmap {words}", "maxlag": "5", "prop": "imageinfo",
            "iiprop": "url|mime|size|extmetadata", "iiurlwidth": "330",
            "iiextmetadatafilter": "LicenseShortName|Artist",
        }  # fmt: skip
        for reply in self._pages(query):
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

    def _pages(self, query: dict[str, str]) -> Iterator[Any]:
        """One file without a thumbnail can fail its whole page. That page is then asked for a file at a time."""
        continuation, singly_until = dict[str, str](), 0
        for _ in range(_MOST_REQUESTS):
            offset = int(continuation.get("gsroffset", 0))
            reply = self._ask(query | continuation | {"gsrlimit": str(1 if offset < singly_until else _PAGE)})
            if "error" not in reply:
                yield reply
                if not (continuation := reply.get("continue", {})):
                    return
            elif offset < singly_until:
                continuation = {"gsroffset": str(offset + 1)}
            else:
                singly_until = offset + _PAGE

    def _ask(self, query: dict[str, str]) -> Any:
        for _ in range(_ATTEMPTS):
            response = self._get(self.api, params=query)
            try:
                reply = response.json()
            except requests.RequestException:
                reply = {"error": f"status {response.status_code} without JSON"}
            if isinstance(reply, dict) and ("error" not in reply or _NO_THUMBNAIL in str(reply["error"])):
                return reply
            wait = response.headers.get("Retry-After")
            time.sleep(Retry().parse_retry_after(wait) if wait else 5 * self.pause)
        raise DuaError(f"{self.api} keeps answering with an error ({reply!s:.200}); {_RESUME}")

    def download(self, address: str, redirects: int = _MOST_REDIRECTS) -> bytes | None:
        """None for a file that is gone, too large, not rendered, or on a host other than the API's or Wikimedia's."""
        target, own = urlsplit(address), urlsplit(self.api)
        wikimedia = (
            self.api == API and re.fullmatch(r"[\w-]+\.wikimedia\.org", target.netloc) and target.scheme == "https"
        )
        if not wikimedia and (target.scheme, target.netloc) != (own.scheme, own.netloc):
            return None
        content = bytearray()
        with self._get(address, stream=True) as response:
            if response.is_redirect and redirects:
                return self.download(urljoin(address, response.headers["Location"]), redirects - 1)
            self._failed_files = self._failed_files + 1 if response.status_code in _BUSY else 0
            if self._failed_files >= _MOST_FAILED_FILES:
                raise DuaError(f"{target.netloc} stays busy; {_RESUME}")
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
            raise DuaError(f"{urlsplit(address).netloc} cannot be reached; {_RESUME}") from error


def _plain(html: object) -> str:
    texts: list[str] = []

    class Text(HTMLParser):
        def handle_data(self, data: str) -> None:
            texts.append(data)

    parser = Text()
    parser.feed(str(html))
    parser.close()
    return " ".join("".join(texts).split())
