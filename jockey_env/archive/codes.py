"""What the numbers of coded fields mean. Every source uses JRDB's numbering."""

Codes = dict[int, str]


def _counted(*meanings: str, first: int = 1) -> Codes:
    return dict(enumerate(meanings, first))


# Regional (21 to 48) and foreign (61 and up) venues occur only in past starts, and are not named here.
VENUE = _counted(
    "Sapporo", "Hakodate", "Fukushima", "Niigata", "Tokyo", "Nakayama", "Chukyo", "Kyoto", "Hanshin", "Kokura"
)
TURF, DIRT, JUMPS = 1, 2, 3
SURFACE = _counted("turf", "dirt", "jumps")
DIRECTION = _counted("right-handed", "left-handed", "straight") | {9: "other"}
LAYOUT = _counted("standard or inner", "outer", "jumps with a dirt straight") | {9: "other"}
AGE_CLASS = _counted("age 2", "age 3", "age 3 and up", "age 4 and up", first=11) | {20: "jumps", 99: "other"}
WEIGHT_RULE = _counted("handicap", "set weights and penalties", "weight for age", "fixed")
GRADE = _counted("G1", "G2", "G3", "pattern, ungraded", "named special", "Listed")
RAIL = _counted("not set", "A", "A1", "A2", "B", "C", "D", first=0)
GRASS = _counted("zoysia", "Western", "mixed")
WEATHER = _counted("fine", "cloudy", "light rain", "rain", "light snow", "snow")
GOING = _counted("firm", "good", "yielding", "soft")
FLAG = _counted("no", "yes", first=0)
SEX = _counted("male", "female", "gelding")
BLINKERS = _counted("first time", "back on", "still worn")
TRANSPORT = _counted("unknown", "stabled at the track", "usual trip", "long trip", "ran last week", first=0)
CLASS_DROP = _counted("none", "one class", "two classes", first=0)
_RESTS = ("rest", "injury", "soreness", "illness", "retest", "suspension")
REST_REASON = (
    _counted(*(f"farm: {reason}" for reason in (*_RESTS, "surgery")))
    | _counted(*(f"stable: {reason}" for reason in _RESTS), first=11)
    | {21: "other"}
)
EFFORT = _counted("all out", "pushed", "on the bridle")
RIDER = _counted("assistant", "trainer", "the race's jockey", "another jockey", "apprentice")
PARTNER_RESULT = _counted("ahead", "level", "behind")
COURSE_TYPE = _counted("none", "hill", "flat", "hill and flat", "jumps", "jumps and other", first=0)
DISTANCE_TYPE = _counted("none", "long", "usual", "short", "two gallops", first=0)
RUNNING_STYLE = _counted(
    "not assessed", "leads", "prominent", "midfield", "from the rear", "stalks", "versatile", first=0
)
PACE = _counted("fast", "even", "slow")
CONDITION = (
    _counted("newcomers", "unraced", "maiden")
    | dict.fromkeys((4, 5), "one win")
    | dict.fromkeys((8, 9, 10), "two wins")
    | dict.fromkeys((15, 16), "three wins")
    | {20: "open"}
)

FINISHED, SCRATCHED, EXCLUDED, DID_NOT_FINISH, DISQUALIFIED, DEMOTED, REMOUNTED = range(7)
ABNORMAL = _counted(
    "normal", "scratched", "excluded", "did not finish", "disqualified", "demoted", "remounted", first=0
)

# Codes that tool replies spell as text. Arrays hold the number.
CONDITION_WORDS = {1: "A1", 2: "A2", 3: "A3", 20: "OP"}
PACE_WORDS = _counted("H", "M", "S")
