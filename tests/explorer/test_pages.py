"""Test the explorer and the report in a headless Chromium."""

import json
import tomllib
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from browser import launch_chromium, serve_explorer, wait_until_idle
from playwright.sync_api import expect

import tameshi as tm

LABELS = ["<b>A&B</b>", "$5 off $10", "広告A"]
LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 390, "height": 800}


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as instance:
        yield instance


@pytest.fixture(scope="module")
def server_url():
    with serve_explorer() as url:
        yield url


@pytest.fixture
def open_page(browser):
    """Opens a URL. The test fails if the page logs an error or requests another origin."""
    errors = []

    def open_page(url, viewport=LAPTOP):
        page = browser.new_page(viewport=viewport)
        allowed = url.partition("?")[0], "data:", "blob:"
        page.on(
            "request", lambda request: request.url.startswith(allowed) or errors.append(request.url)
        )
        page.on("pageerror", errors.append)
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.goto(url)
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert not errors


@pytest.fixture
def page(open_page, server_url):
    return wait_until_idle(open_page(server_url))


def get_field(page, name):
    return page.locator(f'[name="{name}"]')


def fill_fields(page, texts):
    for name, text in texts.items():
        get_field(page, name).evaluate(
            "input => input.closest('details')?.setAttribute('open', '')"
        )
        get_field(page, name).fill(text)
    return wait_until_idle(page)


def has_no_horizontal_overflow(page):
    containers = "[document.documentElement, ...document.querySelectorAll('main, form')]"
    return page.evaluate(f"{containers}.every(each => each.scrollWidth <= each.clientWidth)")


def test_slider_changes_the_figure_and_the_downloads_match(page, open_page, tmp_path):
    before = page.get_attribute("#view img", "src")
    page.locator('[data-name="policy[0].epsilon"] [type=range]').press("ArrowRight")
    assert wait_until_idle(page).get_attribute("#view img", "src") != before
    assert get_field(page, "policy[0].epsilon").input_value() == "0.15"
    for name in ("experiment", "report"):
        with page.expect_download() as download:
            page.click(f"[data-download={name}]")
        download.value.save_as(tmp_path / download.value.suggested_filename)
    result = tm.run(tmp_path / "experiment.toml")
    report = open_page((tmp_path / "report.html").as_uri())
    assert result.data.policy[0] == "epsilon-greedy (epsilon=0.15)"
    for document in (page, report):
        assert document.locator(".findings span").all_inner_texts() == result.findings()


def test_validation_error_is_shown_beside_its_field_until_fixed(page):
    for name, text, message in [
        ("policy[0].epsilon", "2", "less than or equal to 1"),
        ("problem.names", "A, B", "one for each of the 10 arms"),
        ("steps", "many", "whole number"),
    ]:
        valid_text = get_field(page, name).input_value()
        expect(
            fill_fields(page, {name: text}).locator(f'[data-name="{name}"] .error')
        ).to_contain_text(message)
        assert fill_fields(page, {name: valid_text}).locator(".error:not(:empty)").count() == 0


def test_long_job_shows_progress_and_is_cancelled_by_an_edit(page):
    get_field(page, "steps").fill("100000000")  # takes hours
    page.wait_for_function("() => document.querySelector('progress').value > 0")
    expect(page.locator("progress")).to_be_visible()
    fill_fields(page, {"steps": "7"})
    expect(page.locator("progress")).to_be_hidden()
    assert float(page.inner_text("tbody td:nth-child(2)").split()[0]) < 7


def test_labels_are_escaped_in_every_view(page):
    texts = {
        "problem.arms": "",
        "problem.means": "0.2, 0.5, 0.9",
        "problem.names": ", ".join(LABELS),
    }
    fill_fields(
        page, texts | {f"policy[{index}].label": label for index, label in enumerate(LABELS)}
    )
    page.click("[data-action=add]")
    assert get_field(wait_until_idle(page), "policy[0].label").input_value() == LABELS[0]
    for view in ("compare", "steps"):
        page.click(f"[data-view={view}]")
        assert all(label in wait_until_idle(page).inner_text("#view table") for label in LABELS)
        assert page.locator("#view b, #form b").count() == 0


def test_step_view_explains_each_choice(page):
    page.click("[data-view=steps]")
    wait_until_idle(page).select_option("#player", label="ucb1")
    assert "tries every arm" in wait_until_idle(page).inner_text(".findings")
    page.fill("#step", "30")
    wait_until_idle(page).click("[data-step-offset='1']")
    expected = tm.walk_through(tm.Bernoulli(arms=10), tm.UCB1(), steps=1000, seed=1)[30]
    assert wait_until_idle(page).locator(".findings span").all_inner_texts() == expected.findings()


def test_pulling_the_levers_ends_in_a_ranking(page):
    fill_fields(page, {"problem.means": "1, 1"}).click("[data-view=levers]")
    wait_until_idle(page).evaluate(
        "for (let i = 0; i < 49; i++) document.querySelector('#lever-1').click()"
    )
    assert "1 pull left · Total so far: 49" in wait_until_idle(page).inner_text(".findings")
    page.click("#lever-0")
    assert "You earned 50: place 1 of 4" in wait_until_idle(page).inner_text(".findings")
    page.click("[data-new-game]")
    assert "50 pulls left" in wait_until_idle(page).inner_text(".findings")


def test_learning_problem_on_a_phone_persists_across_a_language_change(open_page, server_url):
    page = wait_until_idle(open_page(server_url, PHONE))
    get_field(page, "problem.kind").select_option("two-card-sum")
    fill_fields(wait_until_idle(page), {"learner[0].epsilon": "0.3"}).click("#language")
    expect(page.locator("html")).to_have_attribute("lang", "ja")
    assert "q-learning (epsilon=0.3) の最終的な収益" in wait_until_idle(page).inner_text(
        ".findings"
    )
    assert has_no_horizontal_overflow(page)
    page.click("[data-view=steps]")
    assert "エピソード 1,000" in wait_until_idle(page).inner_text("#view pre")
    fill_fields(page, {"learner[0].epsilon": "-1"})
    assert "0 以上にしてください" in page.inner_text('[data-name="learner[0].epsilon"] .error')


@pytest.mark.parametrize(
    ("headers", "status"),
    [({"Host": "elsewhere.example"}, 400), ({"Content-Type": "text/plain"}, 415)],
)
def test_server_rejects_a_foreign_host_or_content_type(server_url, headers, status):
    assert server_url.startswith("http://127.0.0.1:")
    body = json.dumps({"view": "form", "action": "example", "target": "cliff"}).encode()
    open_url = build_opener(ProxyHandler({})).open
    default_headers = {"Content-Type": "application/json"}
    with open_url(Request(f"{server_url}render", body, default_headers)) as response:
        assert "grid-world" in response.read().decode()
    with pytest.raises(HTTPError) as raised:
        open_url(Request(f"{server_url}render", body, default_headers | headers))
    with raised.value:
        assert raised.value.code == status


@pytest.mark.parametrize(("lang", "viewport"), [("en", LAPTOP), ("ja", PHONE)])
def test_report_is_self_contained(open_page, tmp_path, lang, viewport):
    policies = [
        tm.UCB1(label=LABELS[0]),
        tm.EpsilonGreedy([0.01, 0.1], label=LABELS[1]),
        tm.Thompson(label=LABELS[2]),
    ]
    problem, title = tm.Bernoulli([0.3, 0.5, 0.7], names=LABELS), "</title><script>x()</script>"
    result = tm.simulate(problem, policies, steps=10_000, title=title)
    result.report(tmp_path / "report.html", lang=lang)
    assert (tmp_path / "report.html").stat().st_size < 3e6
    page = open_page((tmp_path / "report.html").as_uri(), viewport)
    assert page.title() == page.inner_text("h1") == title
    assert all(label in page.inner_text("table") for label in LABELS)
    assert page.locator("b, script").count() == 0
    assert page.evaluate("[...document.images].filter(each => each.naturalWidth).length") == 6
    assert page.locator("figcaption").count() == 6
    assert has_no_horizontal_overflow(page)
    assert tm.run(tomllib.loads(page.inner_text("#experiment"))) == result

    page.set_viewport_size({"width": 673, "height": 1000})  # A4, within its margins
    page.emulate_media(media="print")
    assert has_no_horizontal_overflow(page)
