import numpy as np
import pytest
import xarray as xr
from checks import assert_frequencies
from scipy import stats

import tameshi as tm


@pytest.fixture(scope="module")
def result():
    problem = tm.Bernoulli([0.3, 0.7], names=["広告A", "a/b"])
    policies = [tm.EpsilonGreedy([0.1, 0.5]), tm.Fixed("a/b", label="<b>$")]
    return tm.simulate(problem, policies, steps=120, runs=90, seed=2**63, title="試し")


def test_a_result_loads_back_equal_and_can_be_run_again(result, tmp_path):
    result.save(tmp_path / "新しい" / "r.nc")
    loaded = tm.load(tmp_path / "新しい" / "r.nc")
    assert loaded == result
    assert loaded.summary().equals(result.summary())
    assert tm.run(loaded.experiment) == result
    assert tm.run(loaded.experiment | {"seed": 1}) != result
    loaded.save(tmp_path / "新しい" / "r.nc")
    assert tm.load(tmp_path / "新しい" / "r.nc") == result


@pytest.mark.parametrize("sizes", [{"runs": 1}, {"traces": 0}])
def test_the_smallest_results_load_back_equal(sizes, tmp_path):
    result = tm.simulate(tm.Bernoulli([0.5]), [tm.Random()], steps=1, **sizes)
    result.save(tmp_path / "r.nc")
    assert tm.load(tmp_path / "r.nc") == result


def test_a_failed_save_keeps_the_old_file(result, tmp_path, monkeypatch):
    def fill_the_disk(_descriptor):
        raise OSError(28, "No space left on device")

    result.save(tmp_path / "r.nc")
    monkeypatch.setattr("os.fsync", fill_the_disk)
    with pytest.raises(tm.InputError, match=r"r\.nc: cannot be written: No space"):
        result.save(tmp_path / "r.nc")
    assert [file.name for file in tmp_path.iterdir()] == ["r.nc"]
    assert tm.load(tmp_path / "r.nc") == result


def test_invalid_result_files_report_the_cause(result, tmp_path):
    result.save(tmp_path / "cut.nc")
    (tmp_path / "cut.nc").write_bytes((tmp_path / "cut.nc").read_bytes()[:5000])
    xr.Dataset({"x": 1}).to_netcdf(tmp_path / "other.nc", engine="h5netcdf")
    tm.Result(result.data.assign_attrs(tameshi_format=99)).save(tmp_path / "newer.nc")
    reasons = {"cut": "damaged", "other": "not a Tameshi", "newer": "upgrade", "no": "no such file"}
    for name, reason in reasons.items():
        with pytest.raises(tm.InputError, match=reason):
            tm.load(tmp_path / f"{name}.nc")


def test_intervals_match_scipy(result):
    row, data = result.summary(confidence=0.9).iloc[0], result.data.isel(policy=0)
    for name, values in [("regret", data.run_regret), ("total_reward", data.run_total_reward[-1])]:
        expected = stats.ttest_1samp(values.values, 0).confidence_interval(0.9)
        assert (row[f"{name}_low"], row[f"{name}_high"]) == pytest.approx(tuple(expected))
    expected = stats.binomtest(round(row.best_arm_share * 90), 90).proportion_ci(0.9, "wilson")
    assert (row.best_arm_share_low, row.best_arm_share_high) == pytest.approx(tuple(expected))


def test_the_oracle_share_interval_has_nominal_coverage():
    covered = 0
    for seed in range(300):
        result = tm.simulate(tm.Bernoulli(arms=3), [tm.Random()], steps=20, runs=200, seed=seed)
        row = result.summary(confidence=0.8).iloc[0]
        covered += row.oracle_share_low < (1 / 2) / (3 / 4) < row.oracle_share_high
    assert_frequencies([covered, 300 - covered], [0.8, 0.2])


def test_one_run_has_no_spread_and_no_interval():
    row = tm.simulate(tm.Bernoulli([0.3, 0.7]), [tm.Random()], steps=100, runs=1).summary().iloc[0]
    is_spread = row.index.str.endswith(("_std", "_low", "_high"))
    assert row[is_spread].isna().all()
    assert np.isfinite(row[~is_spread]).all()


@pytest.mark.parametrize(
    ("problem", "is_reported"),
    [
        (tm.Gaussian([-2, -1]), False),
        (tm.Gaussian([-1, 1e-4]), False),
        (tm.Gaussian(arms=1), False),
        (tm.Bernoulli([0, 0]), False),
        (tm.Gaussian([-1, 1]), True),
    ],
)
def test_the_oracles_share_needs_a_clearly_positive_oracle(problem, is_reported):
    assert (
        "oracle_share" in tm.simulate(problem, [tm.Random()], steps=50).summary()
    ) == is_reported


def test_recording_grids_scale_with_the_experiment():
    def sizes(arms, **options):
        return tm.simulate(tm.Bernoulli(arms=arms), [tm.Random()], runs=250, **options).data.sizes

    few = sizes(3, steps=10_000)
    assert (few["step"], few["arm_step"], few["snapshot_step"], few["traced_run"]) == (
        10_000,
        10_000,
        5,
        10,
    )
    many = sizes(100, steps=50_000, traces=200)
    assert (many["traced_run"], many["trace_step"]) == (200, 10_000)
    assert 10_000 < many["step"] < 11_100
    assert many["arm_step"] < 100


def test_any_flipped_bit_is_reported_as_damage(result, tmp_path):
    result.save(path := tmp_path / "r.nc")
    content, rng = path.read_bytes(), np.random.default_rng(0)
    trailer = range(len(content) - 85, len(content), 7)
    for index in [*rng.integers(len(content), size=100), *trailer]:
        damaged = bytearray(content)
        damaged[index] ^= 1 << rng.integers(8)
        path.write_bytes(damaged)
        with pytest.raises(tm.InputError, match=r"r\.nc: .* is damaged"):
            tm.load(path)


def test_a_result_that_lost_its_checksum_is_reported_as_damage(result, tmp_path):
    result.save(path := tmp_path / "r.nc")
    path.write_bytes(path.read_bytes()[:-200] + bytes(200))
    with pytest.raises(tm.InputError, match="is damaged"):
        tm.load(path)


def test_xarray_alone_reads_a_saved_result(result, tmp_path):
    result.save(tmp_path / "r.nc")
    assert xr.load_dataset(tmp_path / "r.nc").equals(result.data)
