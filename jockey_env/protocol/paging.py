"""Which races are on a page."""

import numpy as np

from jockey_env.archive.view import View
from jockey_env.arrays import Bools, Ints
from jockey_env.protocol.arguments import Code, Filters, Paged

_FIRST_SCAN = 512


class Refusal(Exception):
    """The request cannot be served. It pays for its call."""


def published(view: View, race_id: str) -> int:
    if (race := view.find(race_id)) is None:
        raise Refusal("no such race has been published")
    return race


def support(view: View) -> Ints:
    """The races before the window whose review is out."""
    return view.pages(_support_end(view))


def page(view: View, request: Paged, end: int) -> tuple[Ints, str | None]:
    """A page of the scheduled races among the first `end`, and the cursor of the next."""
    races = view.pages(min(end, _support_end(view)) if request.scope == "support" else end)
    # Pages keep each day's races together, so the days asked for are a slice.
    filters = request.filters or Filters()
    first = 0 if filters.day_min is None else len(view.pages(view.races_before(filters.day_min)))
    last = len(races) if filters.day_max is None else len(view.pages(view.races_before(filters.day_max + 1)))
    if request.cursor is not None:
        place = _place_of_cursor(view, request.cursor)
        first, last = (first, min(last, place)) if request.order == "recent" else (max(first, place + 1), last)
    return _select(view, races[first:last], request)


def page_of_career(view: View, request: Paged, races: Ints) -> tuple[Ints, str | None]:
    """The same, among one horse's races."""
    if request.scope == "support":
        races = races[races < _support_end(view)]
    if request.cursor is not None:
        after = published(view, request.cursor)
        races = races[races < after] if request.order == "recent" else races[races > after]
    filters = request.filters or Filters()
    return _select(view, races[_within(view.day_index(races), filters.day_min, filters.day_max)], request)


def _support_end(view: View) -> int:
    return min(view.races_reviewed, view.races_before(0))


def _place_of_cursor(view: View, cursor: str) -> int:
    race = published(view, cursor)
    day = int(view.day_index(race))
    first = len(view.pages(view.races_before(day)))
    found = np.flatnonzero(view.pages(view.races_before(day + 1))[first:] == race)
    if not found.size:
        raise Refusal("the cursor is not from these pages")
    return first + int(found[0])


def _select(view: View, races: Ints, request: Paged) -> tuple[Ints, str | None]:
    races = races[::-1] if request.order == "recent" else races
    if request.filters is not None:
        # Most filters fill a page from the nearest races, so look further only as needed.
        scanned = _FIRST_SCAN
        while len(found := _matching(view, races[:scanned], request.filters)) <= request.limit and scanned < len(races):
            scanned *= 8
        races = found
    chosen = races[: request.limit]
    return chosen, view.race_ids(chosen[-1:])[0] if len(races) > request.limit else None


def _matching(view: View, races: Ints, filters: Filters) -> Ints:
    for name in ("venue", "condition", "surface"):
        if (wanted := getattr(filters, name)) is not None:
            races = races[np.isin(view.fact(name, races), _codes(view, name, wanted))]
    return races[_within(view.fact("distance", races), filters.distance_min, filters.distance_max)]


def _within(values: np.ndarray, least: int | None, most: int | None) -> Bools:
    inside = np.ones(len(values), bool)
    if least is not None:
        inside &= values >= least
    if most is not None:
        inside &= values <= most
    return inside


def _codes(view: View, name: str, wanted: Code) -> list[int]:
    by_word = {word: code for code, word in view.catalogue[name].words.items()}
    try:
        return [by_word.get(each) or int(each) for each in map(str, wanted if isinstance(wanted, list) else [wanted])]
    except ValueError:
        raise Refusal(f"filters.{name} takes the codes that `describe` lists") from None
