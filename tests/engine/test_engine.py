"""Random streams, samplers, vector math, moments and the thread pool."""

import math
import threading
import time

import numpy as np
import pytest
from checks import P_VALUE, assert_close, assert_frequencies
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tameshi.engine.execution import moments
from tameshi.engine.execution.step_grids import create_step_grid
from tameshi.engine.execution.thread_pool import iterate_time_slices, run_in_threads
from tameshi.engine.jit import vector_math
from tameshi.engine.jit.compiler import compile_kernel
from tameshi.engine.jit.lanes import allocate_records, at, create_layout, lanes
from tameshi.engine.rng import samplers, streams
from tameshi.engine.rng.streams import Purpose

WIDTH = 32


def draw_variates(fill, count, *arguments, real=np.float32):
    """Return [count, lane] numbers from a compiled loop over seeded lanes."""
    fields = dict.fromkeys(("first_normal", "second_normal", "uniform", "a", "b"), real)
    runs = allocate_records(
        (1,), create_layout(WIDTH, fields, {"rng": streams.create_stream_layout(WIDTH)})
    )
    streams.seed_streams(runs["rng"], 7, Purpose.POLICY, np.arange(WIDTH)[None])
    if arguments:
        runs["a"], runs["b"] = map(samplers.encode_shape, arguments)
    out = np.zeros((count, WIDTH))
    compile_kernel(fill)(runs, out)
    return out


def create_fill_loop(sample):
    def fill(runs, out):
        for row in range(len(out)):
            for lane in range(WIDTH):
                out[row, lane] = sample(at(runs[0], lane).rng)

    return fill


def fill_beta(runs, out):
    for row in range(len(out)):
        for lane in range(WIDTH):
            run = at(runs[0], lane)
            samplers.propose_beta(run, run.rng)
            squeezed = samplers.squeeze_beta_proposal(run, run.a, run.b)
            out[row, lane] = (
                samplers.complete_beta(run, run.rng, run.a, run.b)
                if math.isnan(squeezed)
                else squeezed
            )


def assert_distribution(sample, distribution):
    """Equal bins test the body, and ever narrower ones both tails, to 20 expected draws."""
    tails = np.geomspace(20 / sample.size, 0.02, 10)
    edges = np.unique([0, *tails, *np.linspace(0.04, 0.96, 47), *(1 - tails), 1])
    counts, _ = np.histogram(sample, distribution.ppf(edges))
    assert_frequencies(counts, np.diff(edges))


def test_bits_match_a_plain_xoshiro128_plus_plus():
    def rotate_left(x, k):
        return (x << k | x >> (32 - k)) % 2**32

    s = streams.generate_keyed_bits(7, Purpose.POLICY, np.array([3]), 2).view(np.uint32)[0].tolist()
    expected = []
    for _ in range(100):
        expected.append((rotate_left((s[0] + s[3]) % 2**32, 7) + s[0]) % 2**32)
        shifted = (s[1] << 9) % 2**32
        s[2] ^= s[0]
        s[3] ^= s[1]
        s[1] ^= s[2]
        s[0] ^= s[3]
        s[2] ^= shifted
        s[3] = rotate_left(s[3], 11)
    assert draw_variates(create_fill_loop(streams.next_uint32), 100)[:, 3].tolist() == expected


def test_uniform_is_uniform_down_to_its_low_bits():
    sample = draw_variates(create_fill_loop(streams.uniform), 30_000)
    assert_distribution(sample, stats.uniform)
    assert_distribution(sample * 2**32 % 1, stats.uniform)


def test_neighbouring_runs_and_steps_are_uncorrelated():
    sample = draw_variates(create_fill_loop(streams.uniform), 30_000) - 0.5
    for products in (sample[1:] * sample[:-1], sample[:, 1:] * sample[:, :-1]):
        assert_close(products.mean(), 0, 1 / 12 / np.sqrt(products.size))


def test_seeds_purposes_and_runs_give_different_streams():
    words = [
        streams.generate_keyed_bits(seed, purpose, np.arange(1000), 4)
        for seed in (0, 1, 2, 2**64 - 1)
        for purpose in Purpose
    ]
    assert len(np.unique(words)) == np.size(words)
    drawn = streams.generate_keyed_uniforms(0, Purpose.PROBLEM, np.arange(10_000), 10)
    assert stats.kstest(drawn.ravel(), "uniform").pvalue > P_VALUE


def test_normal_matches_scipy():
    assert_distribution(draw_variates(create_fill_loop(samplers.normal), 200_000), stats.norm)


@pytest.mark.parametrize(
    ("a", "b", "real"),
    [
        *[(a, b, np.float32) for a, b in [(1, 1), (1, 4), (2, 1), (3, 7), (1, 9e4), (5e4, 4e4)]],
        *[(a, b, np.float64) for a, b in [(1, 2), (3e9, 7e9), (1e9, 2)]],
    ],
)
def test_beta_matches_scipy(a, b, real):
    assert_distribution(draw_variates(fill_beta, 40_000, a, b, real=real), stats.beta(a, b))


@pytest.mark.parametrize(
    ("approximation", "exact", "inputs"),
    [
        (vector_math.log, np.log, np.geomspace(1e-30, 1e30, 100_001)),
        (vector_math.log, np.log, np.linspace(0.5, 2, 100_001)),
        (vector_math.exp, np.exp, np.linspace(-80, 80, 100_001)),
    ],
)
def test_elementary_functions_are_accurate_to_a_few_ulps(approximation, exact, inputs):
    def apply(values):
        for index in range(len(values)):
            values[index] = approximation(values[index])

    values = inputs.astype(np.float32)
    expected = exact(values.astype(float))
    compile_kernel(apply)(values)
    np.testing.assert_allclose(values, expected, rtol=4 * 2.0**-23)


def test_a_lane_reads_and_writes_its_own_entry_and_the_shared_fields():
    def scale(records):
        for lane in lanes(records[0]):
            view = at(records[0], lane)
            view.y = view.x * view.factor

    records = allocate_records(
        (1,), create_layout(WIDTH, {"x": np.float32, "y": float}, {"factor": np.int64})
    )
    records["x"], records["factor"] = np.arange(WIDTH), 3
    compile_kernel(scale)(records)
    assert records["y"][0].tolist() == [3 * lane for lane in range(WIDTH)]


@given(
    st.lists(st.lists(st.floats(-1, 1), min_size=1, max_size=9), min_size=2, max_size=6),
    st.sampled_from([0, 1e9]),
)
def test_merged_moments_match_numpy_even_far_from_zero(groups, offset):
    groups = [np.array(group) + offset for group in groups]
    table, count = np.zeros((2, 1)), 0
    for group in groups:
        moments.merge_moments(
            table, count, np.array([[group.mean()], [group.var() * len(group)]]), len(group)
        )
        count += len(group)
    all_values, rounding = np.concatenate(groups), 1e-12 + 1e-14 * offset
    assert table[0, 0] == pytest.approx(all_values.mean(), rel=0, abs=rounding)
    std = moments.compute_standard_deviation(table[1], count)[0]
    assert std == pytest.approx(all_values.std(ddof=1), rel=0, abs=rounding)


@given(st.integers(1, 10**10), st.integers(9, 1000), st.integers(0, 10_000))
def test_a_grid_rises_from_the_first_step_to_the_last(steps, points, dense):
    step_grid = create_step_grid(steps, points, dense)
    assert (step_grid[0], step_grid[-1]) == (1, steps)
    assert (np.diff(step_grid) > 0).all()
    assert len(step_grid) <= dense + points + 12
    assert step_grid[: min(dense, steps)].tolist() == list(range(1, min(dense, steps) + 1))


@given(st.integers(1, 10**6), st.integers(0, 1000))
def test_slices_cover_every_step_once(steps, first):
    starts, stops = zip(*iterate_time_slices(steps, first), strict=True)
    assert (*starts, steps) == (0, *stops)


def test_results_keep_task_order_when_tasks_finish_out_of_order():
    second_is_done, reported = threading.Event(), []

    def run_first():
        yield second_is_done.wait(10)
        return "first"

    def run_second():
        yield 2
        second_is_done.set()
        return "second"

    assert list(run_in_threads([run_first, run_second], 2, reported.append)) == ["first", "second"]
    assert reported == [2, True]


def test_a_failure_stops_the_other_tasks():
    started, stopped = threading.Event(), threading.Event()

    def fail():
        yield started.wait(10)
        raise ZeroDivisionError

    def run_forever():
        try:
            while True:
                started.set()
                yield time.sleep(0.001)
        finally:
            stopped.set()

    with pytest.raises(ZeroDivisionError):
        list(run_in_threads([fail, run_forever], 2, lambda done: None))
    assert stopped.wait(10)
