"""Render a form's views: the comparison, a single step, the levers, and the downloads."""

import json
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, Literal

import pydantic
from matplotlib.figure import Figure

from tameshi.analysis.levers import Levers
from tameshi.analysis.reruns import IncrementalRunner
from tameshi.analysis.walkthrough import Choice, walk_through
from tameshi.bandits.catalogue import PROBLEMS
from tameshi.core.errors import InputError
from tameshi.core.translation import get_translator
from tameshi.experiments.description import parse_experiment
from tameshi.experiments.result import Result
from tameshi.explorer.form import Form
from tameshi.explorer.widgets import describe_kind
from tameshi.figures import FIGURES, analyses, draw_figure, list_applicable_figures
from tameshi.figures.layout import SINGLE_PANEL_SIZE
from tameshi.mdp.catalogue import MDPS
from tameshi.reporting.conclusions import describe_conclusions
from tameshi.reporting.pages import format_experiment_toml, render_report, select_main_figures
from tameshi.reporting.tables import tabulate_result
from tameshi.reporting.templating import render_png, render_template

LEVER_PULLS = 50
_NARROW_WIDTH_INCHES, _DPI = 5.2, 140
_result_cache = IncrementalRunner()
_WIDE_FIGURE_SIZE = 9, 4.7  # leaves room for the conclusions on a laptop screen


class ViewRequest(pydantic.BaseModel):
    """The page's whole state. Between requests the server keeps only a cache of results."""

    fields: dict[str, str] = {}
    lang: Literal["en", "ja"] = "en"
    is_narrow: bool = False
    view: Literal["form", "compare", "steps", "levers", "experiment", "report"]
    action: str = ""
    target: str = ""
    figure: str = ""
    player: int = 0
    step: int = 1
    seed: int = pydantic.Field(default=0, ge=0, lt=2**53)
    pulls: list[int] = []


def render_view(request: ViewRequest) -> str:
    is_example = request.action == "example"
    form = Form.from_example(request.target, request.lang) if is_example else Form(request.fields)
    return _RENDERERS[request.view](form, request)


def _render_form(form: Form, request: ViewRequest) -> str:
    form.apply_action(request.action, request.target)
    translate = get_translator(request.lang)
    groups = {translate("Bandits"): PROBLEMS, translate("Problems with states"): MDPS}
    return _render_template(
        "form", request, form=form, problems=groups, describe_kind=describe_kind
    )


def _render_comparison(form: Form, request: ViewRequest) -> str:
    result, translate = _get_result(form.to_json()), get_translator(request.lang)
    names = list(dict.fromkeys(select_main_figures(result) + list_applicable_figures(result.data)))
    name = request.figure if request.figure in names else names[0]
    return _render_template(
        "compare",
        request,
        figures={each: FIGURES[each].localize(translate).title for each in names},
        name=name,
        png=_render_png(partial(draw_figure, result.data, name), request),
        caption=FIGURES[name].localize(translate).caption,
        conclusions=describe_conclusions(result, translate),
        parts=tabulate_result(result, translate),
    )


def _render_step(form: Form, request: ViewRequest) -> str:
    table_json = form.to_json()
    labels = [each.label for each in parse_experiment(json.loads(table_json)).expand_settings()]
    player = min(max(request.player, 0), len(labels) - 1)
    if not form.is_bandit:
        transcript = _get_result(table_json).transcript(
            labels[player], episodes=5, steps=50, lang=request.lang
        )
        return _render_template(
            "episodes", request, labels=labels, player=player, transcript=transcript
        )
    choices = _get_choices(table_json, player)
    choice = choices[min(max(request.step, 1), len(choices)) - 1]
    context = _get_analysis_context(choice, request)
    return _render_template(
        "steps",
        request,
        labels=labels,
        player=player,
        step=choice.step,
        step_count=len(choices),
        **context,
    )


def _render_levers(form: Form, request: ViewRequest) -> str:
    if not form.is_bandit:
        return _render_template("levers", request, levers=None)
    table = form.to_table()
    levers = Levers(table["problem"], table["policy"], steps=LEVER_PULLS, seed=request.seed)
    for lever in request.pulls[:LEVER_PULLS]:
        levers.pull(lever)
    if levers.left:
        return _render_template("levers", request, levers=levers, score=None)
    score = levers.score()
    return _render_template(
        "levers",
        request,
        levers=levers,
        score=_get_analysis_context(score, request) | {"levers": score.levers},
    )


def _render_experiment_file(form: Form, request: ViewRequest) -> str:
    parse_experiment(form.to_table())  # raises InputError if the file would not run
    return format_experiment_toml(form.to_table())


def _render_report(form: Form, request: ViewRequest) -> str:
    return render_report(_get_result(form.to_json()), request.lang)


_RENDERERS = {
    "form": _render_form,
    "compare": _render_comparison,
    "steps": _render_step,
    "levers": _render_levers,
    "experiment": _render_experiment_file,
    "report": _render_report,
}


def _get_result(table_json: str) -> Result:
    return _result_cache.run(json.loads(table_json))


@lru_cache(maxsize=2)
def _get_choices(table_json: str, player: int) -> list[Choice]:
    experiment = parse_experiment(json.loads(table_json))
    setting = experiment.expand_settings()[player]
    try:
        return walk_through(
            **dict(experiment)
            | {"policy": setting.declaration.model_copy(update={"label": setting.label})}
        )
    except InputError as error:
        raise InputError(error.problem, error.field.replace("[0]", f"[{setting.entry}]")) from None


def _get_analysis_context(analysis: Any, request: ViewRequest) -> dict[str, Any]:
    translate = get_translator(request.lang)
    png = _render_png(partial(analyses.draw_figure, analysis), request)
    return {
        "png": png,
        "conclusions": list(analysis.iterate_conclusions(translate)),
        "parts": list(analysis.create_tables(translate)),
    }


def _render_png(draw_figure: Callable[..., Figure], request: ViewRequest) -> bytes:
    """On a narrow screen a single plot is drawn narrower, so that its text stays legible."""

    def create_figure(figsize: tuple[float, float]) -> Figure:
        width, height = figsize
        if request.is_narrow and width <= 9:
            return Figure((_NARROW_WIDTH_INCHES, 0.85 * height))
        return Figure(_WIDE_FIGURE_SIZE if figsize == SINGLE_PANEL_SIZE else figsize)

    return render_png(
        partial(draw_figure, lang=request.lang, new_figure=create_figure), _DPI, compression=1
    )


def _render_template(template: str, request: ViewRequest, **values: Any) -> str:
    return render_template(f"explorer/templates/{template}.html", request.lang, **values)
