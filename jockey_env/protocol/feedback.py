"""What an agent may know of its own results, for free."""

from jockey_env.protocol.forecast import DELIVERY_NAMES, order_of
from jockey_env.protocol.results import Day, Results
from jockey_env.protocol.tools import Reply, spell_numbers


def ledger(results: Results) -> Reply:
    used, revenue = results.accounts.total(), results.revenue()
    return {"revenue": revenue, "net": revenue - used.fee, **used.summary()}


def feedback(results: Results) -> Reply:
    """The last day run: its score race by race, its hits, its failures, and the ledger."""
    if not (days := results.days()):
        return {"day": None, "races": [], "scored": 0, "hits": 0, "failures": [], "ledger": ledger(results)}
    day, number = days[-1], len(days) - 1
    scores = day.scores
    races = [
        {
            "race_id": race_id,
            "delivery": DELIVERY_NAMES[day.forecast.delivery[race]],
            "scored": bool(scores.scored[race]),
            "log_gain": float(scores.log_gain[race]),
            "hit": bool(scores.hit[race]),
            "top3": float(scores.top3[race]),
            "revenue": float(scores.revenue[race]),
            "fee": results.accounts.of_race(number, race_id).fee,
        }
        for race, race_id in enumerate(day.race_ids)
    ]
    return {
        "day": number,
        "day_index": day.calendar_day - days[0].calendar_day,
        "races": races,
        "scored": int(scores.scored.sum()),
        "hits": int(scores.hit.sum()),
        "log_gain": float(scores.mean(scores.log_gain)),
        "revenue": float(scores.revenue.sum()),
        "fee": results.accounts.of_day(number).fee,
        "failures": [{"race_id": race_id, "error": error} for race_id, error in day.failures.items()],
        "ledger": ledger(results),
    }


def submissions(day: Day) -> list[Reply]:
    found = []
    for race, race_id in enumerate(day.race_ids):
        runners = day.runners[race]
        numbers = spell_numbers(day.numbers[race, runners])
        probabilities = day.forecast.probabilities[race, runners]
        order = order_of(day.forecast.ranking[race], runners)[: len(numbers)]
        found.append(
            {
                "race_id": race_id,
                "delivery": DELIVERY_NAMES[day.forecast.delivery[race]],
                "ranking": [numbers[slot] for slot in order],
                "probabilities": dict(zip(numbers, probabilities.tolist(), strict=True))
                if probabilities.any()
                else None,
            }
        )
    return found
