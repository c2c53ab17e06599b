"""The samplers of `tm.rng`, compiled and in plain Python, against SciPy."""

import math

import numpy as np
import pytest
from checks import assert_frequencies
from scipy import stats

import tameshi as tm
from tameshi.engine.jit.compiler import compile_kernel
from tameshi.engine.jit.lanes import allocate_records, at
from tameshi.engine.rng import streams

SAMPLERS = ("uniform", "normal", "beta", "gamma", "binomial")


def fill_sample(all_streams, sampler, x, y, sample):
    rng = at(all_streams[0], 0)
    for index in range(len(sample)):
        if sampler == 0:
            sample[index] = tm.rng.uniform(rng, x, y)
        elif sampler == 1:
            sample[index] = tm.rng.normal(rng, x, y)
        elif sampler == 2:
            sample[index] = tm.rng.beta(rng, x, y)
        elif sampler == 3:
            sample[index] = tm.rng.gamma(rng, x, y)
        else:
            sample[index] = tm.rng.binomial(rng, x, y)


def draw_compiled(name, x, y, count=1_000_000):
    all_streams, sample = allocate_records((1,), streams.create_stream_layout(1)), np.empty(count)
    streams.seed_streams(all_streams, 7, streams.Purpose.POLICY, np.zeros((1, 1), int))
    compile_kernel(fill_sample)(all_streams, SAMPLERS.index(name), float(x), float(y), sample)
    return sample


def draw_in_python(name, x, y, count=5000):
    rng = np.random.default_rng(7)
    return np.array([getattr(tm.rng, name)(rng, x, y) for _ in range(count)])


def assert_distribution(sample, distribution):
    """Equal bins test the body, and narrower ones both tails, down to 20 expected draws."""
    tails = np.geomspace(20 / sample.size, 0.02, 8)
    edges = np.unique(distribution.ppf([*tails, *np.linspace(0.04, 0.96, 47), *(1 - tails)]))
    counts = np.bincount(np.searchsorted(edges, sample), minlength=len(edges) + 1)
    assert_frequencies(counts, np.diff([0, *distribution.cdf(edges), 1]))


CASES = [
    ("uniform", -2, 3, stats.uniform(-2, 5)),
    ("normal", 5, 2, stats.norm(5, 2)),
    *[
        ("beta", a, b, stats.beta(a, b))
        for a, b in [(1, 1), (2.5, 40), (0.5, 0.5), (0.05, 3), (7, 0.6), (3e9, 7e9)]
    ],
    *[("gamma", shape, 3, stats.gamma(shape, scale=3)) for shape in (0.05, 0.7, 1, 4.5, 1e8)],
    *[
        ("binomial", n, p, stats.binom(n, p))
        for n, p in [
            *((n, 0.5) for n in (1, 32, 77, 512, 513)),
            *((5, 0.3), (19, 0.51), (1e9, 4e-9), (21, 0.49), (100, 0.1), (300, 0.9), (1e12, 0.2)),
        ]
    ],
]


@pytest.mark.parametrize("draw_sample", [draw_compiled, draw_in_python])
@pytest.mark.parametrize(("name", "x", "y", "distribution"), CASES)
def test_a_sampler_matches_scipy(draw_sample, name, x, y, distribution):
    assert_distribution(draw_sample(name, x, y), distribution)


@pytest.mark.parametrize("draw_sample", [draw_compiled, draw_in_python])
@pytest.mark.parametrize(
    ("name", "x", "y", "expected"),
    [
        ("binomial", 0, 0.5, 0),
        ("binomial", 40, 0, 0),
        ("binomial", 40, 1, 40),
        ("binomial", -1, 0.5, math.nan),
        ("binomial", 4, 1.5, math.nan),
        ("binomial", math.nan, 0.5, math.nan),
        ("beta", 0, 1, math.nan),
        ("beta", 1, math.inf, math.nan),
        ("gamma", -1, 1, math.nan),
    ],
)
def test_degenerate_and_invalid_parameters(draw_sample, name, x, y, expected):
    np.testing.assert_array_equal(draw_sample(name, x, y, 100), expected)
