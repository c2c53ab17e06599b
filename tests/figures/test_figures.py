"""Warnings are errors here, so a missing glyph or a collapsed layout fails its test."""

from functools import cache

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.text import Text

import tameshi as tm
from tameshi.core.translation import load_catalogue
from tameshi.figures import list_figures
from tameshi.figures.catalogue import FIGURES, Kind
from tameshi.figures.lines import compare
from tameshi.measures.one_run import select_run

NAMES = ["$5 off $10", "_広告A", "<b>A&B</b>"]
BANDIT_FIGURES = [name for name in list_figures("policy") if name != "expectation"]


@cache
def simulate_case(name):
    policies = [tm.EpsilonGreedy([0.1, 0.3], initial=0.5, label="_$x^$"), tm.PrimitiveMonteCarlo()]
    problem, sizes = {
        "three": (tm.Bernoulli([0.3, 0.5, 0.7], names=NAMES), {"steps": 200, "runs": 60}),
        "one": (tm.Bernoulli([1.0]), {"steps": 1, "runs": 1}),
        "hundred": (tm.Gaussian(arms=100), {"steps": 300, "runs": 20}),
    }[name]
    return tm.simulate(problem, policies, **sizes)


def get_texts(figure):
    figure.draw_without_rendering()
    return [text.get_text() for text in figure.findobj(Text) if text.get_visible()]


def find_line(figure, colour):
    return next(line for line in figure.axes[0].lines if line.get_color() == colour)


@pytest.mark.parametrize("name", BANDIT_FIGURES)
@pytest.mark.parametrize(
    ("case", "options"),
    [("three", {"lang": "ja"}), ("three", {"run": 2}), ("one", {}), ("hundred", {"lang": "ja"})],
)
def test_every_figure_is_drawn_in_the_requested_language(name, case, options):
    if name == "primitive-monte-carlo":
        options = options | {"run": None}
    elif FIGURES[name].get_panel_count:
        options = options | {"policy": 0}
    figure = simulate_case(case).plot(name, **options)
    assert figure.axes[0].has_data()
    is_english = any(FIGURES[name].title in text for text in get_texts(figure))
    assert is_english == ("lang" not in options)


def test_curves_match_the_data_and_the_reward_baselines():
    result = simulate_case("three")
    figure = result.plot("reward-per-step", policy=1)
    expected = result.data.reward_per_step[1].values.tolist()
    assert find_line(figure, "#0072B2").get_ydata().tolist() == expected
    assert find_line(figure, "#222222").get_ydata()[0] == pytest.approx(0.7)
    assert find_line(figure, "#777777").get_ydata()[0] == pytest.approx(0.5)


def test_a_histogram_counts_every_run_under_a_normal_curve_of_the_same_area():
    axes = simulate_case("three").plot("histograms", policy=0).axes
    assert len(axes) > 1
    for ax in axes:
        counts, edges, _ = ax.patches[0].get_data()
        x, y = ax.lines[0].get_data()
        assert counts.sum() == 60
        assert np.trapezoid(y, x) == pytest.approx(counts @ np.diff(edges), rel=1e-3)


def test_bands_are_labelled_and_omitted_for_one_run():
    assert "95% interval for the mean" in get_texts(simulate_case("three").plot("regret"))
    assert "95% interval for the mean" not in get_texts(
        simulate_case("three").plot("regret", run=0)
    )
    figure = simulate_case("three").plot("reward-spread", policy=0)
    data = simulate_case("three").data.isel(policy=0)
    assert "Mean ± 3σ of runs" in [text.get_text() for text in figure.legends[0].texts]
    top = figure.axes[2].collections[0].get_paths()[0].vertices[:, 1].max()
    assert top == pytest.approx(float((data.reward_per_step + 3 * data.reward_per_step_std).max()))


@pytest.mark.parametrize("arms", [3, 40])
def test_a_selected_run_equals_a_single_run_experiment(arms):
    experiment = simulate_case("three").experiment | {"problem": tm.Gaussian(arms=arms)}
    selected = select_run(tm.run(experiment).data, 0)
    expected = tm.run(experiment | {"runs": 1}).data.sel(look_step=selected.look_step)
    assert {"regret", "pulls", "estimate", "best_found"} <= selected.data_vars.keys()
    for name in selected.data_vars.keys() - {"best_reward_std"}:
        np.testing.assert_allclose(selected[name], expected[name], atol=1e-9, err_msg=name)


def test_labels_are_not_interpreted_as_markup():
    texts = get_texts(simulate_case("three").plot("estimates"))
    assert {f"Arm {name}" for name in NAMES} <= set(texts)
    assert "_$x^$ (epsilon=0.1)" in get_texts(simulate_case("three").plot("regret"))


@pytest.mark.parametrize("name", ["regret", "pulls", "histograms"])
def test_drawing_in_given_axes_leaves_rcparams_unchanged(name):
    before = dict(mpl.rcParams)
    figure, (left, right) = pyplot.subplots(1, 2)
    assert simulate_case("three").plot(name, ax=right, lang="ja", policy=0) is figure
    figure.draw_without_rendering()
    assert not left.has_data()
    assert all(ax.has_data() for ax in right.child_axes or [right])
    assert dict(mpl.rcParams) == before


def test_a_long_sweep_limits_legend_entries_and_panels():
    result = tm.simulate(
        tm.Bernoulli([0.3, 0.7]), [tm.EpsilonGreedy(np.linspace(0, 1, 40))], steps=20, runs=4
    )
    figure = result.plot("regret")
    assert (len(figure.axes[0].lines), len(figure.legends[0].texts)) == (40, 5)
    assert "9 of 40 settings" in result.plot("pulls").get_suptitle()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "regert"}, "figure: .*did you mean 'regret'"),
        ({"lang": "fr"}, "lang: should be"),
        ({"run": 10}, "run: the first 10 runs are traced"),
        ({"policy": "ucb1"}, "policy: the result has no 'ucb1'"),
        ({"name": "sweep", "policy": 2}, "no parameter is swept"),
        ({"name": "primitive-monte-carlo", "policy": 0}, "needs a policy of kind"),
    ],
)
def test_invalid_plot_arguments_raise_an_input_error(options, message):
    with pytest.raises(tm.InputError, match=message):
        simulate_case("three").plot(**options)
    assert not pyplot.get_fignums()


def test_a_parameter_grid_with_long_labels_has_a_legend_entry_per_curve():
    policy = tm.EpsilonGreedy([0.01, 0.1], initial=5, step_size=[None, 0.1, 0.3, 0.5])
    result = tm.simulate(tm.Bernoulli([0.2, 0.6]), [policy], steps=20, runs=5)
    share, study = (result.plot(name) for name in ("best-arm-share", "parameter-study"))
    labels = [text.get_text() for text in share.legends[0].get_texts()]
    assert [sum(f"epsilon={x}," in label for label in labels) for x in (0.01, 0.1)] == [4, 4]
    assert sorted(len(line.get_xdata()) for line in study.axes[0].lines) == [2, 2, 3, 3]


def test_every_built_in_figure_has_a_japanese_title_and_caption():
    phrases = {text for kind in FIGURES.values() for text in (kind.title, kind.caption)}
    assert len(phrases) == 2 * len(FIGURES) > 0
    assert phrases <= load_catalogue("ja").keys()


@pytest.mark.parametrize("lang", ["en", "ja"])
@pytest.mark.parametrize(
    ("title", "label"),
    [("How far runs differ", "Regret"), ("Regret", "My {own} label"), ("ばらつき", "後悔")],
)
def test_a_users_title_and_axis_label_are_not_translated(title, label, lang):
    """The first case is the example in the released docs/architecture.md."""

    def regret_spread(sheet):
        compare(sheet, sheet.data.regret_std, label)

    FIGURES["regret-spread"] = Kind(title, regret_spread)
    figure = simulate_case("three").plot("regret-spread", lang=lang)
    assert figure.get_suptitle().splitlines()[0] == title
    assert figure.axes[0].get_ylabel() == label
    assert figure.axes[0].get_xlabel() == {"en": "Step", "ja": load_catalogue("ja")["Step"]}[lang]


def test_the_second_panel_of_a_live_agent_has_no_row_labels():
    figure = tm.LiveAgent(tm.EpsilonGreedy(0.1), ["A", "B", "C"]).plot()
    labels = [[text.get_text() for text in ax.get_yticklabels()] for ax in figure.axes]
    assert labels == [["A", "B", "C"], []]
