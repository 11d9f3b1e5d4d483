"""The frame browser, clicked through in headless Chromium."""

import json
import re

import numpy as np
import pytest

from jaxdrive.core.images import Crop
from jaxdrive.reporting.browser import Browsed, Browser, Layer
from jaxdrive.reporting.examples import choose_browsed
from jaxdrive_datasets.prepared import Dataset
from tests.networks import random_image


@pytest.fixture
def page(multitask, show):
    return show(multitask.report)


def reading(page, name):
    return float(re.search(rf"{name} (\S+?)(,|$)", page.inner_text("#browser-readings"))[1])


def test_scrubbing_goes_through_time_or_down_the_errors(page, multitask):
    def scrubbed(name):
        for place in range(multitask.evaluate.frames):
            page.fill("#browser-scrub", str(place))
            yield reading(page, name)

    assert list(scrubbed("predicted")) == pytest.approx(multitask.evaluate.predictions, abs=1e-3)
    page.select_option("#browser-order", "error")
    errors = list(scrubbed("error"))
    assert errors == sorted(errors, reverse=True)
    assert np.mean(errors) == pytest.approx(multitask.evaluate.steer.mae, abs=1e-3)


def test_each_method_and_target_has_its_own_map(page):
    seen = {}
    for method in page.locator("#browser-method option").all_inner_texts():
        page.select_option("#browser-method", method)
        for target in page.locator("#browser-target option").all_inner_texts():
            page.select_option("#browser-target", target)
            page.wait_for_function("document.images['browser-map'].naturalWidth == 64")
            seen[method, target] = page.get_attribute("#browser-map", "src")
    assert {method for method, _ in seen} == {"vbp", "gradient", "grad-cam", "attention"}
    assert len({seen["gradient", it] for it in ("steer", "brake", "light:red")}) == 3
    assert seen["vbp", "steer"] == seen["vbp", "brake"]


def test_a_click_on_the_plot_goes_to_that_moment(page, multitask):
    plot = page.locator("#browser-plot")
    plot.click(position={"x": plot.bounding_box()["width"] - 2, "y": 10})
    assert reading(page, "predicted") == pytest.approx(multitask.evaluate.predictions[-1], abs=1e-3)


def test_100_000_frames_are_all_plotted_and_those_that_fit_include_the_worst(multitask):
    small, rows = Dataset(multitask.prepare.dataset), np.arange(100_000)
    dataset = Dataset(multitask.prepare.dataset)
    vars(dataset).update(frames=np.resize(small.frames, len(rows)), image=lambda _: small.image(0))
    predicted = dataset.frames["steer"] + np.float32(0.01)
    predicted[76_543] = 9
    layer = Layer("gradient", "steer")
    frames = [
        Browsed(it, {layer: random_image((66, 200), it) - 0.5}, {})
        for it in choose_browsed(
            abs(predicted - dataset.frames["steer"]), dataset.frames["steer"], rows, 240
        )
    ]
    content = Browser(dataset, rows, predicted, Crop(), [layer], frames).content(4_000_000)
    assert 3_900_000 < len(json.dumps(content)) < 4_010_000
    assert len(content["series"]["predicted"]) == 100_000
    places = [it["place"] for it in content["frames"]]
    assert 76_543 in places
    assert np.diff([0, *places, 100_000]).max() < 10_000
