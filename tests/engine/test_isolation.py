"""Runs of environments and Python agents are independent and repeatable, or are refused."""

import itertools
import random
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, partial
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import EzPickle
from gymnasium.wrappers import TransformReward
from scipy import stats

import tameshi as tm
from tameshi.engine.isolation import global_generators

MODULE_RNG = np.random.default_rng(0)
MODULE_ENV = None
MODULE_CALL_COUNT = 0
RUN_COUNT = 4


class Source:
    """Draws from the generator that `create` returns, by calling `draw` on it."""

    def __init__(self, create, draw=lambda rng: rng.random()):
        self.rng, self.draw = create(), draw

    def __call__(self):
        return self.draw(self.rng)


class SlotSource:
    __slots__ = ("rng",)

    def __init__(self):
        self.rng = np.random.default_rng()

    def __call__(self):
        return self.rng.random()


class ClassSource:
    rng = random.Random(0)

    def __call__(self):
        return self.rng.random()


class ModuleSource:
    def __call__(self):
        return MODULE_RNG.random()


def create_closure():
    rng = np.random.default_rng(0)
    return lambda: rng.random()


def create_seeded_distribution():
    distribution = stats.uniform()
    distribution.random_state = 0
    return distribution.rvs


def create_reseeded_global():
    np.random.seed(0)
    return np.random.rand


SOURCES = {
    "generator": lambda: Source(partial(np.random.default_rng, 0)),
    "unseeded": lambda: Source(np.random.default_rng),
    "temporary": lambda: lambda: np.random.default_rng().random(),
    "philox": lambda: Source(lambda: np.random.Generator(np.random.Philox(0))),
    "random-state": lambda: Source(partial(np.random.RandomState, 0)),
    "python": lambda: Source(random.Random),
    "container": lambda: Source(lambda: {"a": [random.Random(0)]}, lambda x: x["a"][0].random()),
    "space": lambda: Source(lambda: spaces.Box(0, 1), lambda space: space.sample().item()),
    "spawned": lambda: Source(partial(np.random.default_rng, 0), lambda x: x.spawn(1)[0].random()),
    "slots": SlotSource,
    "class-attribute": ClassSource,
    "module-global": ModuleSource,
    "numpy-method": lambda: np.random.default_rng(0).random,
    "python-method": lambda: random.Random(0).random,
    "closure": create_closure,
    "scipy": lambda: stats.uniform().rvs,
    "seeded-scipy": create_seeded_distribution,
    "reseeded-global": create_reseeded_global,
}


class OneStep(gymnasium.Env):
    """Pays one draw from its source, and ends. Its `reset` ignores the seed."""

    observation_space = spaces.Discrete(1)
    action_space = spaces.Discrete(1)

    def __init__(self, create_source=lambda: lambda: 1.0, on_reset=lambda env, seed: None):
        self.source, self.on_reset = create_source(), on_reset

    def reset(self, *, seed=None, options=None):
        self.on_reset(self, seed)
        return 0, {}

    def step(self, action):
        return 0, float(self.source()), True, False, {}


class RandomAgent:
    def __init__(self, create_source):
        self.source = create_source()

    def get_action(self):
        return int(self.source() * 10) % 10

    def update(self, action, reward):
        pass


@pytest.fixture
def register(monkeypatch):
    def register_environment(entry_point):
        monkeypatch.setitem(gymnasium.registry, "Test-v0", EnvSpec("Test-v0", entry_point))
        return "Test-v0"

    return register_environment


def simulate_env(env, episodes=5, runs=RUN_COUNT, seed=0):
    return tm.simulate(tm.Gymnasium(env), tm.TD(), episodes=episodes, runs=runs, seed=seed).data


def get_last_rewards(env, **options):
    return simulate_env(env, **options).run_final_return.values[0].tolist()


def get_choices(agent, steps=30, seed=0):
    result = tm.simulate(tm.Bernoulli(arms=10), [agent], steps=steps, runs=RUN_COUNT, seed=seed)
    return result.data.trace_arm.values[0].tolist()


def get_shared_states():
    return repr((MODULE_RNG.bit_generator.state, ClassSource.rng.getstate(), random.getstate()))


@pytest.mark.parametrize("is_registered", [False, True], ids=["made", "registered"])
@pytest.mark.parametrize("source", SOURCES)
def test_environment_runs_are_independent_and_repeatable(source, is_registered, register):
    create = partial(OneStep, SOURCES[source])
    env = register(create) if is_registered else create()
    shared_states = get_shared_states()
    rewards = get_last_rewards(env)
    assert len({*rewards, *get_last_rewards(env, seed=1)}) == 2 * RUN_COUNT
    assert get_last_rewards(env, runs=2) == rewards[:2]
    assert get_shared_states() == shared_states


@pytest.mark.parametrize("is_instance", [False, True], ids=["factory", "instance"])
@pytest.mark.parametrize("source", SOURCES)
def test_agent_runs_are_independent_and_repeatable(source, is_instance):
    agent = RandomAgent(SOURCES[source]) if is_instance else lambda: RandomAgent(SOURCES[source])
    shared_states = get_shared_states()
    choices = get_choices(agent)
    assert len(set(map(tuple, choices))) == RUN_COUNT
    assert get_choices(agent) == choices
    assert get_shared_states() == shared_states


def test_the_callers_environment_keeps_its_generator_state():
    env = OneStep(SOURCES["closure"])
    simulate_env(env)
    assert env.source() == np.random.default_rng(0).random()


def replace_generator(env, seed):
    env.source = np.random.default_rng(seed).random


def draw_in_reset(env, seed):
    env.rng = np.random.default_rng(seed)
    env.source = partial(float, env.rng.random())


def use_np_random(env, seed):
    gymnasium.Env.reset(env, seed=seed)
    env.source = env.np_random.random


@pytest.mark.parametrize(
    ("source", "on_reset"),
    [
        ("generator", replace_generator),
        ("generator", draw_in_reset),
        ("generator", lambda env, seed: replace_generator(env, 0)),
        ("generator", lambda env, seed: replace_generator(env, None)),
        ("generator", lambda env, seed: use_np_random(env, None)),
        ("generator", lambda env, seed: use_np_random(env, 42)),
        ("generator", lambda env, seed: setattr(env, "source", np.random.RandomState().rand)),
        ("reseeded-global", lambda env, seed: np.random.seed(seed)),
        ("reseeded-global", lambda env, seed: np.random.seed(0)),
    ],
)
def test_reseeding_in_reset_gives_independent_runs_and_episodes(source, on_reset):
    first, again = (simulate_env(OneStep(SOURCES[source], on_reset)) for _ in range(2))
    assert len(set(first.run_final_return.values[0])) == RUN_COUNT
    assert len(set(first.episode_return.values[0])) == 5
    assert first.episode_return.equals(again.episode_return)


def test_a_conventional_environment_is_seeded_once_per_run():
    seeds = []

    class Recording(OneStep):
        def reset(self, *, seed=None, options=None):
            seeds.append(seed)
            use_np_random(self, seed)
            return 0, {}

    rewards = get_last_rewards(Recording(), runs=1)
    assert seeds[1:] == [None] * 4
    assert rewards == [np.random.default_rng(seeds[0]).random(5)[-1]]


@pytest.mark.parametrize("on_reset", [lambda env, seed: None, lambda env, seed: np.random.seed(0)])
def test_a_deterministic_environment_runs(on_reset):
    assert get_last_rewards(OneStep(on_reset=on_reset)) == [1] * RUN_COUNT


def draw_after_reseeding():
    np.random.seed(0)
    return np.random.rand()


class SharedCounter:
    counter = itertools.count()

    def __call__(self):
        return next(self.counter) % 7 / 7


UNSEEDABLE_SOURCES = [
    (lambda: draw_after_reseeding, r"seeds numpy\.random with a constant"),
    (lambda: random.SystemRandom().random, "cannot be seeded"),
    (lambda: lambda: random.Random().random(), "cannot be seeded"),
    (SharedCounter, "shares state between instances"),
]


@pytest.mark.parametrize(("create_source", "message"), UNSEEDABLE_SOURCES)
def test_randomness_that_cannot_be_seeded_is_refused(create_source, message):
    with pytest.raises(tm.InputError, match=f"^problem: the environment .*{message}"):
        simulate_env(OneStep(create_source))
    with pytest.raises(tm.InputError, match=f"^random-agent: the agent .*{message}"):
        get_choices(RandomAgent(create_source))


def test_a_start_state_with_a_constant_seed_is_refused():
    with pytest.raises(tm.InputError, match=r"with a constant in reset\(\)"):
        simulate_env(OneStep(on_reset=lambda env, _: draw_in_reset(env, 0)))


@pytest.mark.parametrize("is_agent", [False, True])
def test_the_probe_leaves_no_trace_in_the_callers_variables(is_agent, monkeypatch):
    monkeypatch.setattr(sys.modules[__name__], "MODULE_CALL_COUNT", 0)
    log, counts, array, call_count = [], Counter(), np.zeros(1), 0

    class Logging:
        call_count = 0

        def __call__(self):
            global MODULE_CALL_COUNT
            nonlocal call_count
            log.append(None)
            counts["calls"] += 1
            array[0] += 1
            call_count += 1
            Logging.call_count += 1
            MODULE_CALL_COUNT += 1
            return 0

    if is_agent:
        get_choices(RandomAgent(Logging), steps=5)
    else:
        simulate_env(OneStep(Logging), episodes=5)
    totals = len(log), counts["calls"], array[0], call_count, Logging.call_count, MODULE_CALL_COUNT
    assert totals == (5 * RUN_COUNT,) * 6


def test_a_wrappers_closure_is_copied_for_each_run():
    total = 0

    def accumulate(reward):
        nonlocal total
        total += reward
        return total

    assert get_last_rewards(TransformReward(OneStep(), accumulate)) == [5] * RUN_COUNT
    assert total == 0


@pytest.mark.parametrize("is_global", [False, True])
def test_a_wrappers_function_sees_the_copy_of_the_environment(is_global, monkeypatch):
    def count_resets(env, seed):
        env.reset_count += 1

    base = OneStep(on_reset=count_resets)
    base.reset_count = 0
    monkeypatch.setattr(sys.modules[__name__], "MODULE_ENV", base)
    transform = (lambda _: MODULE_ENV.reset_count) if is_global else (lambda _: base.reset_count)
    assert get_last_rewards(TransformReward(base, transform)) == [5] * RUN_COUNT
    assert base.reset_count == 0


def test_a_variable_that_a_method_and_a_wrapper_share_stays_shared():
    shared = SimpleNamespace(reward=0)

    class Publishing(OneStep):
        def step(self, action):
            shared.reward = 7
            return super().step(action)

    env = TransformReward(Publishing(), lambda _: shared.reward)
    assert get_last_rewards(env) == [7] * RUN_COUNT


class RandomLayout(OneStep, EzPickle):
    def __init__(self, draw=np.random.rand, has_handle=False):
        EzPickle.__init__(self, draw, has_handle)
        super().__init__(lambda: partial(float, draw()))
        self.handle = threading.Lock() if has_handle else None

    def close(self):
        if self.handle:
            assert self.handle.acquire(blocking=False), "the handle is shared with another run"


def test_an_ezpickle_environment_keeps_its_attributes():
    env = RandomLayout()
    env.source = partial(float, 3)
    assert get_last_rewards(env) == [3] * RUN_COUNT


def test_an_ezpickle_environment_with_a_native_handle_is_constructed_again():
    rewards = get_last_rewards(RandomLayout(has_handle=True))
    assert len(set(rewards)) == RUN_COUNT


CONSTRUCTOR_DRAWS = [np.random.rand, ModuleSource(), lambda: np.random.default_rng().random()]


@pytest.mark.parametrize("draw", CONSTRUCTOR_DRAWS)
def test_an_environments_constructor_draws_anew_for_each_run(draw, register):
    name = register(partial(RandomLayout, draw))
    rewards = get_last_rewards(name)
    assert len({*rewards, *get_last_rewards(name, seed=1)}) == 2 * RUN_COUNT
    assert get_last_rewards(name) == rewards


@pytest.mark.parametrize("draw", CONSTRUCTOR_DRAWS)
def test_an_agents_constructor_draws_anew_for_each_run(draw):
    def create_agent():
        return RandomAgent(lambda: iter([draw() for _ in range(30)]).__next__)

    choices = get_choices(create_agent)
    assert len(set(map(tuple, choices))) == RUN_COUNT
    assert get_choices(create_agent) == choices


def test_a_generator_that_is_cached_on_first_use_is_repeatable():
    get_rng = cache(lambda: np.random.default_rng(3))

    class Cached(OneStep):
        def step(self, action):
            return 0, get_rng().random(), True, False, {}

    assert get_last_rewards(Cached()) == get_last_rewards(Cached())


def test_the_probe_keeps_what_another_thread_writes():
    log, requests, replies = [], threading.Semaphore(0), threading.Semaphore(0)

    def append_on_request():
        for index in range(10):
            requests.acquire()
            log.append(index)
            replies.release()

    class Reading(RandomAgent):
        def update(self, action, reward):
            if thread.is_alive() and len(log) < 10:
                requests.release()
                replies.acquire(timeout=1)

    thread = threading.Thread(target=append_on_request, daemon=True)
    thread.start()
    get_choices(lambda: Reading(lambda: random.random))
    assert log == list(range(10))


def test_a_dataclass_agent_gets_its_default_factory():
    @dataclass
    class Cycling:
        k: int
        history: list = field(default_factory=list)

        def get_action(self):
            return len(self.history) % self.k

        def update(self, action, reward):
            self.history.append(reward)

    assert get_choices(Cycling, steps=12) == [[*range(10), 0, 1]] * RUN_COUNT


def draw_and_switch_threads():
    time.sleep(0)
    return (np.random.rand() + random.random()) / 2


def test_concurrent_simulations_match_sequential_ones():
    agent, env = (kind(lambda: draw_and_switch_threads) for kind in (RandomAgent, OneStep))
    calls = [
        partial(get_choices, agent, steps=300),
        partial(get_choices, agent, steps=300, seed=1),
        partial(get_last_rewards, env, episodes=300),
    ]
    expected = [call() for call in calls]
    with ThreadPoolExecutor(len(calls)) as pool:
        assert list(pool.map(lambda call: call(), calls)) == expected


def test_an_agent_that_waits_for_a_simulating_thread_gets_an_error(monkeypatch):
    monkeypatch.setattr(global_generators, "_DEADLOCK_TIMEOUT", 0.05)

    def simulate_in_thread():
        with ThreadPoolExecutor(1) as pool:
            pool.submit(get_choices, RandomAgent(lambda: random.random)).result()

    with pytest.raises(tm.InputError, match=r"deadlock: .* the agent's own thread"):
        get_choices(RandomAgent(lambda: simulate_in_thread))


def test_a_nested_simulation_leaves_the_outer_agents_draws_unchanged():
    def draw_after_simulating():
        get_choices(RandomAgent(lambda: random.random), steps=2)
        return random.random()

    nested, plain = RandomAgent(lambda: draw_after_simulating), RandomAgent(lambda: random.random)
    assert get_choices(nested, steps=3) == get_choices(plain, steps=3)


def test_concurrent_matches_with_agents_match_sequential_ones():
    class RandomMove:
        def __init__(self, arms):
            self.arm_count = arms

        def get_action(self):
            return int(draw_and_switch_threads() * self.arm_count)

        def update(self, action, reward):
            pass

    def play_match(seed):
        player = tm.BanditPlayer(RandomMove, playouts=5)
        return dict(tm.match(player, player, games=100, seed=seed).counts)

    expected = [play_match(seed) for seed in range(2)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(play_match, range(2))) == expected
