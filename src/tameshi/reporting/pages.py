"""The contents of an HTML report and of a notebook preview."""

import json
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import tomli_w

from tameshi.core.translation import format_study_size, get_translator
from tameshi.figures import FIGURES, analyses, draw_figure, list_applicable_figures
from tameshi.measures.common import is_bandit
from tameshi.measures.learning import get_prediction_mask
from tameshi.reporting.conclusions import describe_conclusions
from tameshi.reporting.tables import tabulate_result
from tameshi.reporting.templating import render_png, render_template

if TYPE_CHECKING:
    from tameshi.experiments.result import Result

MAX_FIGURES = 6
MAX_EXPERIMENT_LENGTH = 500_000  # characters
_FIGURES_BY_PRIORITY = (
    *("expectation", "regret", "sweep", "best-arm-share", "reward-per-step", "pulls", "estimates"),
    *("value-map", "returns", "values", "actions", "error", "value-curves"),
)


def select_main_figures(result: Result) -> list[str]:
    """The names of the most informative figures that apply, in order of priority."""
    data, names = result.data, set(list_applicable_figures(result.data))
    if data.sizes.get("arm") == 1:
        names &= {"expectation", "estimates"}
    else:
        names -= {"expectation"}
        if isinstance(result.experiment["problem"].get("arms"), int):
            names -= {"pulls", "estimates"}  # randomly drawn arms are identical on average
    if not is_bandit(data) and get_prediction_mask(data).any():
        names -= {"returns"}
    return [name for name in _FIGURES_BY_PRIORITY if name in names]


def format_experiment_toml(experiment: Mapping[str, Any]) -> str:
    key = "policy" if "policy" in experiment else "learner"
    tables = [table for entry in experiment[key] for table in _expand_sweeps_with_none(entry)]
    return tomli_w.dumps(_drop_none({**experiment, key: tables}), multiline_strings=True)


def _expand_sweeps_with_none(entry: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """TOML has no null, so a sweep that contains None becomes one table per value."""
    for name, values in entry.items():
        if isinstance(values, list) and None in values:
            return [x for value in values for x in _expand_sweeps_with_none({**entry, name: value})]
    return [entry]


def _drop_none(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _drop_none(item) for key, item in value.items() if item is not None}
    return [_drop_none(item) for item in value] if isinstance(value, list | tuple) else value


def render_report(
    result: Result, lang: str = "en", images: Mapping[str, bytes] | None = None
) -> str:
    """`images` maps figure names to PNGs that replace the main figures."""
    translate, experiment, data = get_translator(lang), result.experiment, result.data
    if images is None:
        names = select_main_figures(result)[:MAX_FIGURES]
        images = {name: render_png(partial(draw_figure, data, name, lang=lang)) for name in names}
    title = (
        translate("A bandit study") if is_bandit(data) else translate("A study of value learning")
    )
    is_too_long = len(data.attrs["experiment"]) > MAX_EXPERIMENT_LENGTH
    return render_template(
        "reporting/templates/report.html",
        lang,
        title=experiment.get("title") or title,
        size=format_study_size(translate, experiment),
        conclusions=list(describe_conclusions(result, translate)),
        elements=list(tabulate_result(result, translate)),
        figures=[(png, FIGURES[name].localize(translate)) for name, png in images.items()],
        experiment="" if is_too_long else format_experiment_toml(experiment),
        sources=json.loads(data.attrs["policy_sources"]),
        version=data.attrs["tameshi_version"],
    )


def render_result_preview(result: Result, lang: str) -> str:
    translate, name = get_translator(lang), select_main_figures(result)[0]
    return render_template(
        "reporting/templates/preview.html",
        lang,
        png=render_png(partial(draw_figure, result.data, name, lang=lang)),
        decision="",
        heading=format_study_size(translate, result.experiment),
        elements=list(tabulate_result(result, translate)),
        conclusions=list(describe_conclusions(result, translate)),
    )


def render_analysis_preview(analysis: Any, lang: str) -> str:
    translate = get_translator(lang)
    conclusions = list(analysis.iterate_conclusions(translate))
    return render_template(
        "reporting/templates/preview.html",
        lang,
        png=render_png(partial(analyses.draw_figure, analysis, lang=lang)),
        decision=conclusions.pop(0) if analysis.starts_with_decision else "",
        heading=analysis.format_heading(translate),
        elements=list(analysis.create_tables(translate)),
        conclusions=conclusions,
    )
