"""What each tool takes. The docstrings are the descriptions that models read."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

MAX_FORM = 5
MAX_PAGE = 8


def _two_digits(number: Any) -> Any:
    return f"{number}".zfill(2) if isinstance(number, int | str | np.integer) else number


Name = Annotated[str, Field(max_length=64)]
Bound = Annotated[int, Field(ge=-1_000_000, le=1_000_000)]
Code = Bound | Name | Annotated[list[Bound | Name], Field(max_length=64)] | None


class Arguments(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Priced(Arguments):
    max_spend: float | None = Field(default=None, ge=0, description="A dearer reply is refused, for the call's fee.")


class Filters(Arguments):
    """Days are `day_index` values, and bounds are inclusive. A code may be one value or a list."""

    day_min: Bound | None = None
    day_max: Bound | None = None
    distance_min: Bound | None = None
    distance_max: Bound | None = None
    surface: Code = None
    venue: Code = None
    condition: Code = None


class Paged(Priced):
    cursor: Name | None = Field(default=None, description="The `next_cursor` of the page before.")
    limit: int = Field(default=2, ge=1, le=MAX_PAGE, description="Races on the page.")
    order: Literal["recent", "oldest"] = "recent"
    scope: Literal["all", "support"] = Field(
        default="all", description="`support`: races before the window whose review is out."
    )
    filters: Filters | None = None


class OfRace(Priced):
    race_id: Name


class Card(OfRace):
    """A race's card: its facts, and each declared runner's identities, facts and latest workout."""


class Form(OfRace):
    """Each runner's latest starts, newest first, as they were known when the race's card came out."""

    k: int = Field(default=MAX_FORM, ge=1, le=MAX_FORM)


class Training(OfRace):
    """Each runner's latest workout. The card holds the same."""


class Connections(OfRace):
    """Starts, wins and top-3 finishes of each runner's jockey and trainer in the 365 days before the card."""


class Results(Paged):
    """The result of one race, or a page of results. Until the review only `finish` and `abnormal` are out."""

    race_id: Name | None = None


class History(Paged):
    """A page of races to learn from: each card, its result as labels, and if asked the runners' form before it."""

    include_form: int = Field(default=0, ge=0, le=MAX_FORM)


class HorseHistory(History):
    """As `history`, for one runner's starts before this race, with its own row alone."""

    race_id: Name
    number: Annotated[Name, BeforeValidator(_two_digits)]


class Statistics(Paged):
    """Starts, wins and top-3 finishes by group, over one page of races that have results."""

    group_by: Literal["surface", "distance", "venue", "draw", "sex"]


class Coverage(Paged):
    """How many values of each card field are present and missing, in one race or on a page."""

    race_id: Name | None = None


class Describe(Arguments):
    """Free. The rules, the tariff, the allowances, and every field with its gate, unit, codes and coverage."""


class Status(Arguments):
    """Free. The ledger, what is left of this phase's allowance, and the state of the workspace."""


class Submissions(Arguments):
    """Free. Your own sealed forecasts of one day."""

    day: int | None = Field(default=None, ge=0, description="Counted from 0. Default: the latest.")


class SaveStrategy(Arguments):
    """Write files to the workspace and validate the program. A rejected program leaves the previous one in place."""

    files: dict[str, str | None] = Field(default={}, description="File name to text, or to null to delete the file.")
    mode: Literal["code", "uniform"] = Field(default="code", description="`uniform` gives up forecasting.")


class Compute(Arguments):
    """Run Python in the workspace, with `sdk` at hand. Returns its output and `result`. Pays for CPU and reads."""

    code: str = Field(max_length=1_000_000)
