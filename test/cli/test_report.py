import base64
import io
import itertools
import shutil

import av
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.audio.synthetic import synthesize_walk
from acoustic_regions.common.colours import get_region_colour
from acoustic_regions.regions.model_directory import ModelDirectory
from support.command import run_expecting_error, run_successfully, write_wav
from support.sounds import synthesize_footsteps
from support.speech import synthesize_speech

LONG_NAMES = [f"Corridor outside the intensive care unit, third floor, {s}" for s in ("A", "B")]


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def open_page(browser):
    """Open a file, and fail on a console message, a script error or an external request."""
    page, faults = browser.new_page(offline=True), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    page.on("request", lambda each: each.url.startswith(("file:", "data:")) or faults.append(each))

    def open_file(path):
        page.goto(path.as_uri())
        return page

    yield open_file
    page.close()
    assert not faults


def read_source(locator):
    """Return the data URI in the element's `src` as a file object."""
    return io.BytesIO(base64.b64decode(locator.get_attribute("src").partition(",")[2]))


def list_colours(locator):
    return locator.evaluate_all("all => all.map(each => getComputedStyle(each).backgroundColor)")


def test_names_are_escaped_and_the_page_has_no_audio(open_page, model, walk_wav, tmp_path):
    regions = first, second, _ = [*ModelDirectory(model).load_for_editing().catalog.regions]
    names = ["<script>alert(1)</script>", '=1+1" onclick="']
    run_successfully("regions", model, "--name", first, names[0], "--name", second, names[1])
    run_successfully("report", walk_wav, "--out", tmp_path, "--model", model)
    page = open_page(tmp_path / "walk.report.html")
    assert page.locator("#regions td:nth-child(2)").all_inner_texts() == [*names, ""]
    assert page.locator("script").count() == 1
    assert page.locator("[onclick], #absent-regions").count() == 0
    assert "data:audio" not in page.content()

    colours = [get_region_colour(region) for region in (*regions, first, second)]
    assert list_colours(page.locator("#visits div")) == [f"rgb{colour}" for colour in colours]
    image = Image.open(read_source(page.locator("#topics"))).convert("RGB")
    columns = [int(fraction * image.width) for fraction in (0.1, 0.3, 0.5, 0.7, 0.9)]
    assert [image.getpixel((x, image.height * 3 // 4)) for x in columns] == colours


def test_bag_shows_full_names_truth_events_and_clips(open_page, alarm_bag, tmp_path):
    truth = tmp_path / "truth.csv"
    truth.write_text("start;end;label\n0;30;{}\n30;60;{}\n".format(*LONG_NAMES))
    options = "--truth", truth, "--seed-labels", truth, "--clips"
    run_successfully("report", alarm_bag, "--out", tmp_path, *options)
    page = open_page(tmp_path / "alarm.report.html")
    assert float(page.locator("#scores tr:last-child td:nth-child(2)").inner_text()) > 0.8

    for selector in (".title.name", ".path-name", "#truth-legend li"):
        elements = page.locator(selector)
        assert sorted(elements.all_inner_texts()) == LONG_NAMES
        assert elements.evaluate_all(
            "all => all.every(e => e.scrollWidth <= e.clientWidth"
            " && e.scrollHeight <= e.clientHeight)"
        )
    figure = page.locator("#path").bounding_box()
    boxes = [name.bounding_box() for name in page.locator(".path-name").all()]
    for box in boxes:
        assert 0 <= box["x"] - figure["x"] <= figure["width"] - box["width"]
    for first, second in itertools.combinations(boxes, 2):
        assert any(
            first[axis] + first[size] <= second[axis] or second[axis] + second[size] <= first[axis]
            for axis, size in (("x", "width"), ("y", "height"))
        )

    alarm = page.locator("#path .event-marker").last.bounding_box()
    centre = (alarm["x"] + alarm["width"] / 2 - figure["x"]) / figure["width"]
    assert centre == pytest.approx(0.71, abs=0.04)  # three quarters of the way along the path

    assert page.locator("#path circle").count() == page.locator("#regions audio").count() == 2
    with av.open(read_source(page.locator("audio").first)) as file:
        samples = np.concatenate([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
    assert len(samples) / RATE == pytest.approx(4, abs=0.2)
    assert samples.std() > 0.03

    width = page.locator("#visits").bounding_box()["width"]
    page.fill("#zoom", "2")
    assert page.locator("#visits").bounding_box()["width"] == pytest.approx(4 * width, abs=2)


def test_page_lists_absent_names_and_marks_footsteps_and_speech(open_page, model, tmp_path):
    first, _, third = ModelDirectory(model).load_for_editing().catalog.regions
    run_successfully("regions", model, "--name", first, "hall", "--name", third, "ward")
    samples = synthesize_walk([0], 30, seed=2)
    samples[2 * RATE : 8 * RATE] += synthesize_speech(6)
    samples[15 * RATE : 25 * RATE] += synthesize_footsteps(10, np.random.default_rng(0))
    truth = tmp_path / "truth.csv"
    truth.write_text("start,end,label\n0,15,north\n15,30,south\n")
    options = "--model", model, "--truth", truth
    run_successfully("report", write_wav(tmp_path / "a.wav", samples), "--out", tmp_path, *options)
    page = open_page(tmp_path / "a.report.html")
    assert page.inner_text("#absent-regions").endswith(f"in this recording: ward (region {third}).")
    assert len(set(list_colours(page.locator("#truth-legend .swatch")))) == 2
    for row, expected in (("speech", [True, False]), ("footsteps", [False, True])):
        is_filled = page.locator(f"#{row} .detected").evaluate(
            "path => [6, 23].map(seconds => path.isPointInFill(new DOMPoint(2 * seconds, 90)))"
        )
        assert is_filled == expected


def test_silence_gives_a_page_with_no_regions(open_page, tmp_path):
    path = write_wav(tmp_path / "silence.wav", np.zeros(5 * RATE))
    run_successfully("report", path, "--out", tmp_path, "--clips")
    assert "silent" in open_page(tmp_path / "silence.report.html").inner_text("#regions")


def test_truth_outside_the_recording_is_refused_by_name(short_wav, tmp_path):
    truth = tmp_path / "truth.csv"
    truth.write_text("start,end,label\n9000,9030,hall\n")
    error = run_expecting_error("report", short_wav, "--out", tmp_path, "--truth", truth)
    assert str(truth) in error
    assert not list(tmp_path.glob("*.html"))
