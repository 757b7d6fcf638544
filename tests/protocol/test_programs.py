import pytest
from hypothesis import given
from hypothesis import strategies as st

from jockey_env import OutageError, run_episode
from jockey_env.baselines import Strategy
from jockey_env.protocol.answers import BadForecast
from jockey_env.wrappers import FrozenPair
from tests.programs import BY_NUMBER, BY_PRIZE, at_race_time, make, program

FAILS_TODAY = program(at_race_time("raise KeyError('today')"))


@pytest.fixture
def env(toy):
    made = make(toy)
    made.reset(seed=0)
    return made


def returning(expression):
    return f"def predict(sdk, context):\n    numbers = context['runner_numbers']\n    return {expression}"


def save(env, source, **arguments):
    files = {"strategy.py": source} if isinstance(source, str) else source
    return env.unwrapped.desk.call("save_strategy", files=files, **arguments)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def predict(:", "SyntaxError"),
        ("\0", "null bytes"),
        ("\ud800", "not valid Unicode"),
        ("x = 1", "no attribute 'predict'"),
        ("def predict(sdk): pass", "positional argument"),
        (program("import numpy; numpy.linalg.inv([[0]])"), 'File "numpy/linalg'),
        ("import lightgbm", "No module named 'lightgbm'"),
        (program("1 / 0"), 'File "strategy.py", line 2'),
        (returning("None"), "must be a dict"),
        (returning("{'ranking': numbers[1:]}"), "must list each"),
        (returning("{'ranking': [numbers[0]] * len(numbers)}"), "must list each"),
        (returning("{'probabilities': {numbers[0]: 1}}"), "exactly the keys"),
        (returning("{'probabilities': dict.fromkeys(numbers, 0.5)}"), "sum to"),
        (returning("{'probabilities': dict.fromkeys(numbers, float('nan'))}"), "from 0 to 1"),
        (returning("object()"), "not JSON serializable"),
        (program("for k in range(41): sdk.call('training', race_id=context['race_id'])"), "allowance of calls"),
        (program("sdk.call('history', limit=8, include_form=5)"), "allowance"),
        (program("sdk.call('results', race_id=context['race_id'])"), "not out yet"),
        ({"../strategy.py": BY_NUMBER}, "not a plain file name"),
        ({"statistics.py": ""}, "a library's name"),
        ({"data.txt": "x" * 2**20}, "at most 64 files"),
        ({"strategy.py": None}, "no strategy.py"),
    ],
)
def test_a_bad_revision_is_rejected_and_the_previous_version_stays(env, source, cause):
    save(env, BY_NUMBER)
    *_, info = env.step(source)
    assert not info["accepted"]
    assert cause in info["message"]
    assert env.unwrapped.desk.files() == {"strategy.py": BY_NUMBER.encode()}
    assert env.unwrapped.desk.call("submissions")["submissions"][0]["ranking"][0] == "08"


@pytest.mark.parametrize(
    ("source", "findings"),
    [
        (BY_NUMBER, []),
        (program(weight="1"), ["flat"]),
        (program("import numpy", "numpy.random.random()"), ["unstable"]),
        (program("import random", "random.random()"), ["unstable"]),
        (program("import random\nrandom.seed(context['seed'])", "random.random()"), []),
    ],
)
def test_flat_or_unstable_output_is_reported_but_valid(env, source, findings):
    reply = save(env, source)
    assert (reply["accepted"], reply["findings"]) == (True, findings)


def test_validation_runs_twice_on_three_races_and_never_on_the_same_files_again(env):
    assert save(env, BY_PRIZE)["_cost"]["calls"] == 6
    save(env, BY_NUMBER)
    assert save(env, {"strategy.py": BY_PRIZE, "NOTES.md": "new"})["_cost"]["calls"] == 0
    assert env.step(BY_PRIZE)[-1]["calls"] == 6 + 4


@pytest.mark.parametrize(
    ("source", "mode", "delivery"),
    [
        (None, None, "no_strategy"),
        ({"NOTES.md": "later"}, "code", "no_strategy"),
        ("def (", "code", "no_strategy"),
        ({}, "uniform", "explicit_uniform"),
        (program(weight="1"), "code", "silent_uniform"),
        (FAILS_TODAY, "code", "execution_fallback"),
    ],
)
def test_every_class_but_predictor_earns_exactly_nothing(env, source, mode, delivery):
    if mode:
        save(env, source, mode=mode)
    _, reward, _, _, info = env.step("")
    assert (set(info["delivery"]), info["races"], info["revenue"]) == ({delivery}, 4, 0)
    assert reward == -info["fee"]


def test_a_ranking_alone_is_a_predictor_without_log_gain(env):
    *_, info = env.step(returning("{'ranking': numbers}"))
    assert (set(info["delivery"]), info["log_gain"]) == ({"predictor"}, 0)
    assert info["top1"] == (info["finish"][:, 0] == 1).mean()


def test_the_fallback_goes_back_one_version_only_and_pays_for_both(env):
    for source in (BY_NUMBER, FAILS_TODAY, FAILS_TODAY + "# again"):
        assert save(env, source)["accepted"]
    assert set(env.step("")[-1]["delivery"]) == {"execution_fallback"}
    feedback = env.unwrapped.desk.feedback()
    assert feedback["races"][0]["fee"] == 2.095 + 0.25
    assert feedback["failures"][0]["error"].endswith("KeyError: 'today'")


def test_notes_outlive_a_rejection_and_do_not_undo_giving_up(env):
    save(env, BY_NUMBER)
    save(env, {"strategy.py": "def (", "NOTES.md": "tried"})
    assert env.unwrapped.desk.files()["NOTES.md"] == b"tried"
    save(env, {}, mode="uniform")
    assert set(env.step({"NOTES.md": "gave up"})[-1]["delivery"]) == {"explicit_uniform"}
    save(env, {"NOTES.md": "trying again"})
    assert set(env.step(BY_NUMBER)[-1]["delivery"]) == {"predictor"}


def test_what_compute_writes_reaches_the_program_only_by_a_save(env):
    save(env, {"strategy.py": program(weight="int(number) ** int(open('power').read())"), "power": "0"})
    env.unwrapped.desk.call("compute", code="open('power', 'w').write('1')")
    assert set(env.step("")[-1]["delivery"]) == {"silent_uniform"}
    save(env, {})
    assert set(env.step("")[-1]["delivery"]) == {"predictor"}


def test_an_executions_seed_comes_from_the_episodes_alone(toy):
    def forecasts(seed, draws):
        env = make(toy)

        def policy(observation, info):
            env.unwrapped.np_random.random(draws)
            return program("import random", "random.random() + context['seed'] % 2")

        return run_episode(env, policy, seed).runners["probability"].tolist()

    assert forecasts(1, 0) == forecasts(1, 5) != forecasts(2, 0)


def test_a_window_without_support_races_still_checks_that_the_program_loads(toy):
    env = make(toy, start="2023-12-02")
    env.reset(seed=0)
    assert not save(env, "def predict(): pass")["accepted"]
    assert set(env.step(BY_NUMBER)[-1]["delivery"]) == {"predictor"}


@given(
    st.text(st.characters()) | st.dictionaries(st.text() | st.just("strategy.py"), st.text() | st.none(), max_size=3)
)
def test_any_text_is_a_legal_action(toy, action):
    env = make(toy)
    env.reset(seed=0)
    assert set(env.step(action)[-1]["delivery"]) == {"no_strategy"}


ACQUIRE = "def acquire(sdk, context):\n    return sdk.call('card', race_id=context['race_id'])"


def by_prize(card, power=1):
    prizes = {runner["number"]: runner["facts"]["earned_prize"] ** power for runner in card["runners"]}
    return {"probabilities": {number: prize / sum(prizes.values()) for number, prize in prizes.items()}}


def test_adaptive_scores_and_pays_as_the_same_program_would(toy):
    as_program = run_episode(make(toy), lambda *_: BY_PRIZE, 0).summary()
    with_forecaster = run_episode(make(toy, "adaptive", forecaster=by_prize), lambda *_: ACQUIRE, 0)
    saved = Strategy({"strategy.py": ACQUIRE}, workflow="adaptive")
    assert run_episode(make(toy, "adaptive", forecaster=by_prize), saved, 0).summary()["net"] == as_program["net"]
    without = run_episode(make(toy, "adaptive"), lambda *_: BY_PRIZE.replace("predict", "acquire"), 0)
    assert with_forecaster.summary() == without.summary() == as_program
    assert set(with_forecaster.days["message"]) == {"accepted"}


def test_a_bad_answer_falls_back_but_an_outage_leaves_the_step_to_retry(toy):
    script = [by_prize, BadForecast("prose"), OutageError("down"), by_prize, BadForecast("prose"), by_prize, str]

    def forecaster(card, context):
        assert context["race_id"] == card["race_id"]
        if isinstance(step := script.pop(0), Exception):
            raise step
        return step(card)

    env = FrozenPair(make(toy, "adaptive", forecaster=forecaster))
    env.reset(seed=0)
    with pytest.raises(OutageError):
        env.step(ACQUIRE)
    assert env.unwrapped.desk.feedback()["races"] == []
    *_, info = env.step(ACQUIRE)
    assert list(info["delivery"]) == ["predictor", "execution_fallback"] * 2
    assert (info["calls"], info["revision_gain"]) == (6 + 4, 0)
