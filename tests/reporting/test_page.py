"""The report, as headless Chromium shows it."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

import jaxdrive
from tests import recordings
from tests.recipes import SMALL

MARKUP = "<img src=x onerror=alert(1)> & {{ 1 }}"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
BROWSERS = ["chromium", "chromium-browser", "google-chrome"]


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    recordings.simulator(folder / "source" / MARKUP, 101, steer=lambda _: 0.1)
    recordings.centre_images(folder / "source" / MARKUP)[5].unlink()
    return jaxdrive.run(folder / "source", folder / MARKUP, SMALL, epochs=2)


@pytest.fixture(scope="module")
def page(request, tmp_path_factory):
    if not (chromium := next(filter(None, map(shutil.which, BROWSERS)), None)):
        pytest.skip("Chromium is not on PATH")
    alone = tmp_path_factory.mktemp("alone") / "report.html"
    shutil.copy(request.getfixturevalue("outcome").report, alone)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        page = browser.new_page(offline=True)
        page.goto(alone.as_uri())
        yield page
        browser.close()


def test_run_explains_every_frame_and_scores_the_held_out(outcome):
    assert (outcome.prepare.frames, outcome.explain.frames, outcome.evaluate.frames) == (
        100,
        100,
        20,
    )
    assert outcome.evaluate == jaxdrive.evaluate(outcome.train.run)


def test_every_picture_is_inside_the_file_and_overlays_show_the_whole_frame(page):
    sizes = "all => all.map(it => [it.naturalWidth, it.naturalHeight])"
    assert page.locator(".overlay img").evaluate_all(sizes) == [list(recordings.SIZE)] * 18
    plots = page.locator("img:not(.overlay img)").evaluate_all(sizes)
    assert [width > 500 for width, _ in plots] == [True] * 3
    assert page.locator("[href], script, [src]:not([src^='data:'])").count() == 0
    assert page.locator("h3").all_inner_texts() == ["Typical frames", "Best frames", "Worst frames"]


def test_scores_stand_beside_the_baselines_under_any_warning(page, outcome):
    evaluation = outcome.evaluate
    shown = page.locator("#scores td:nth-child(2)").all_inner_texts()
    assert shown == [f"{it.rmse:.4f}" for it in (evaluation.steer, *evaluation.baselines.values())]
    assert page.locator(".warning").all_inner_texts() == evaluation.warnings != []


def test_names_stay_text(page):
    assert page.locator("h1").inner_text() == MARKUP
    (skipped,) = page.locator("details li").all_inner_texts()
    assert skipped == f"{MARKUP}/IMG/center_2016_12_01_13_00_00_500.jpg: missing"


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
