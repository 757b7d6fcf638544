"""One saved result page of db.netkeiba.com, transcribed. Cells stay text, with their white space collapsed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from lxml import etree
from lxml.etree import _Element as Element

from jockey_env.errors import InputError

Row = tuple[str, ...]

_OF_THE_RACE = ("race_id", "日付", "開催", "R", "レース名", "条件", "コース", "天候", "馬場", "発走")
_OF_THE_RUNNER = (
    *("着順", "枠番", "馬番", "馬名", "性齢", "斤量", "騎手", "タイム", "着差", "通過", "上り", "単勝", "人気"),
    *("馬体重", "調教師", "馬主", "賞金(万円)"),
)
_LINKED = {"horse_id": "馬名", "jockey_id": "騎手", "trainer_id": "調教師", "owner_id": "馬主"}
RESULT_COLUMNS = (*_OF_THE_RACE, *_OF_THE_RUNNER, *_LINKED)
PAYOUT_COLUMNS = ("race_id", "券種", "組番", "払戻", "人気")

# The declared charset is no guide: scrapers save UTF-8 and leave the site's EUC-JP declared.
_ENCODINGS = ("utf-8", "euc_jis_2004", "cp932")
_NAMES = ("馬名", "騎手", "調教師", "馬主", "レース名")
_POOLS = ("単勝", "複勝", "枠連", "馬連", "ワイド", "馬単", "三連複", "三連単")
_RACE_LINK = re.compile(r".*/race/(\w{12})/?")
_JRA_RACE = re.compile(r"[0-9]{4}(0[1-9]|10)[0-9]{6}")
_ID_LINK = re.compile(r".*/(?:horse|jockey|trainer|owner)/(?:result/)?(?:recent/)?([0-9a-z]+)/?")
_MEETING = re.compile(r"(\d{4}年\d\d?月\d\d?日) (\d+回\D+\d+日目) (.+)")
_COURSE = re.compile(r"([^/]+?) ?/ ?天候 ?: ?([^/]*?) ?/ ?([^/]*?) ?/ ?発走 ?: ?(\S*)")


@dataclass(frozen=True)
class Page:
    race_id: str
    results: tuple[Row, ...]
    payouts: tuple[Row, ...]


class _Unreadable(Exception):
    """Holds what is wrong with the page."""


def read_page(label: str, data: bytes) -> Page | str:
    """The page's race, or the reason why it is left out."""
    try:
        return _page(data)
    except _Unreadable as error:
        raise InputError(f"{label} is not a whole result page, as {error}: save it again or remove it") from None


def _page(data: bytes) -> Page | str:
    if b"netkeiba" in data and b"</html>" not in data[-65536:].lower():
        raise _Unreadable("it is cut short")
    encoding = max(_ENCODINGS, key=lambda each: data.count("レース".encode(each)))
    root = etree.HTML(data.decode(encoding, "replace").encode(), etree.HTMLParser(encoding="utf-8"))
    if root is None:
        return "pages with no result"
    tables, payouts = root.findall(".//table[@summary='レース結果']"), _classed(root, "table", "pay_table_01")
    if not tables and b"pay_table_01" not in data:
        return "pages of race.netkeiba.com, not db.netkeiba.com" if b"RaceTable01" in data else "pages with no result"
    if len(tables) != 1:
        raise _Unreadable("it has no single table of results in UTF-8, EUC-JP or CP932")
    race_id = _race_id(root)
    if not _JRA_RACE.fullmatch(race_id):
        return "pages of races not run by JRA"
    runners = list(_runners(tables[0]))
    if not payouts and not any(runner[0][:1].isdigit() for runner in runners):
        return "pages with no result"
    race = (race_id, *_heading(root))
    page = Page(race_id, tuple(race + each for each in runners), tuple((race_id, *each) for each in _tickets(payouts)))
    _check(page)
    return page


def _race_id(root: Element) -> str:
    """From the page's links to itself, since a browser names the file for the race's title."""
    links = (_RACE_LINK.fullmatch(link.get("href", "")) for link in _classed(root, "a", "active"))
    found = {link[1] for link in links if link}
    if len(found) != 1:
        raise _Unreadable("its links do not say which race it is")
    return found.pop()


def _heading(root: Element) -> Row:
    intro = next(iter(_classed(root, "div", "data_intro")), root)
    number, name, course, meeting = (
        _text(intro.find(path)) for path in ("dl/dt", "dl/dd/h1", "dl/dd/p//span", ".//p[@class='smalltxt']")
    )
    on_course, at_meeting = _COURSE.fullmatch(course), _MEETING.fullmatch(meeting)
    if not (number and name and on_course and at_meeting):
        raise _Unreadable("its heading lacks the race's number, name, course or date")
    return at_meeting[1], at_meeting[2], number, name, at_meeting[3], *on_course.groups()


def _runners(table: Element) -> Iterator[Row]:
    headers = [_text(each).replace(" ", "") for each in table.iter("th")]
    if lacking := [name for name in _OF_THE_RUNNER if name not in headers]:
        raise _Unreadable(f"its table has no column {lacking[0]}")
    rows = [cells for row in table.iter("tr") if (cells := list(row.iter("td")))]
    if any(len(cells) != len(headers) for cells in rows) or len(rows) * len(headers) != len(table.findall(".//td")):
        raise _Unreadable(f"a row of its table does not have {len(headers)} cells")
    for cells in rows:
        cell = dict(zip(headers, cells, strict=True))
        yield *(_text(cell[name]) for name in _OF_THE_RUNNER), *(_linked_id(cell[name]) for name in _LINKED.values())


def _linked_id(cell: Element) -> str:
    found = (_ID_LINK.fullmatch(link.get("href", "")) for link in cell.iter("a"))
    return next((each[1] for each in found if each), "")


def _tickets(tables: list[Element]) -> Iterator[Row]:
    for row in (row for table in tables for row in table.iter("tr")):
        pool = _text(row.find("th"))
        lines = [[text for each in cell.itertext() if (text := " ".join(each.split()))] for cell in row.iter("td")]
        if pool not in _POOLS or len(lines) != 3 or len(lines[0]) != len(lines[1]):
            raise _Unreadable(f"its payouts for {pool!r} do not pair tickets with dividends")
        # A ticket that nobody held has no rank.
        ranks = lines[2] if len(lines[2]) == len(lines[0]) else [""] * len(lines[0])
        yield from ((pool, *ticket) for ticket in zip(lines[0], lines[1], ranks, strict=True))


def _check(page: Page) -> None:
    """The parser mends broken markup without a word, so look for what it may have lost."""
    column = dict(zip(RESULT_COLUMNS, zip(*page.results, strict=True), strict=False))
    if not column or set(column["馬番"]) != {str(n + 1) for n in range(len(page.results))}:
        raise _Unreadable(f"its runners are not numbered from 1 to {len(page.results)}")
    for name in ("horse_id", "jockey_id", "trainer_id"):
        if not all(column[name]):
            raise _Unreadable(f"a name under {_LINKED[name]} does not link to an id")
    for name, cells in column.items():
        if name not in _NAMES and "\ufffd" in "".join(cells):
            raise _Unreadable(f"its {name} holds bytes that are not text")
    pools = {ticket[1] for ticket in page.payouts}
    # A field of four or fewer has no place pool.
    for pool in _POOLS[: 2 if sum(odds[:1].isdigit() for odds in column["単勝"]) > 4 else 1]:
        if pool not in pools:
            raise _Unreadable(f"it has no payout for {pool}")


def _classed(root: Element, tag: str, name: str) -> list[Element]:
    return [each for each in root.iter(tag) if name in each.get("class", "").split()]


def _text(element: Element | None) -> str:
    if element is None:
        return ""
    return " ".join(("".join(element.itertext()) if len(element) else element.text or "").split())
