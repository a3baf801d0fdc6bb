"""The report in a real browser, and its figures as a journal wants them."""

import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest

from polyjax import PolyjaxError, analyze_crystal, analyze_morphology, read, samples
from tests.analysis.test_results import CRYSTAL_MODEL, MAP

MARKUP = "<img src=x onerror=alert(1)><!--<script>&amp;.gz"
TRACES = "return document.querySelector('.plot').data.map(t => [t.name, t.visible, t.x.length])"


@pytest.fixture(scope="module")
def crystal(tmp_path_factory):
    path = shutil.copy(samples.PVA_TRAJECTORY, tmp_path_factory.mktemp("named") / MARKUP)
    return analyze_crystal(path, model=CRYSTAL_MODEL, frames="::11")


@pytest.fixture(scope="module")
def show(tmp_path_factory):
    webdriver = pytest.importorskip("selenium.webdriver")
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("needs Chromium and its chromedriver")
    options = webdriver.ChromeOptions()
    flags = "headless no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync enable-unsafe-swiftshader window-size=1200,1400"
    for flag in flags.split() + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        browser.implicitly_wait(30)

        def open_report(result):
            (path := tmp_path_factory.mktemp("page") / "report.html").write_text(result.report)
            browser.get(path.as_uri())
            browser.find_element("css selector", ".plot canvas")
            return browser

        yield open_report


def check_sound(browser):
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    buttons = browser.find_elements("css selector", ".modebar-btn")
    titles = " ".join(button.get_attribute("data-title") for button in buttons)
    assert "Zoom" in titles and not re.search("Share|Cloud|Studio", titles)
    assert MARKUP in browser.find_element("tag name", "body").text


def test_the_view_goes_through_time_and_curves_show_their_values(crystal, show):
    from selenium.webdriver import ActionChains, Keys
    from selenium.webdriver.support.wait import WebDriverWait

    browser, table = show(crystal), crystal.tables["crystallinity"]
    assert ["crystalline", True, table["ae_N"].iloc[-1]] in browser.execute_script(TRACES)
    ActionChains(browser).click(browser.find_element("css selector", ".legendtoggle")).perform()
    WebDriverWait(browser, 30).until(lambda _: browser.execute_script(TRACES)[0][1] == "legendonly")
    browser.find_element("css selector", ".view input").send_keys(Keys.LEFT)
    browser.find_element("tag name", "select").send_keys("domain")
    (_, amorphous, _), *domains, _ = browser.execute_script(TRACES)
    assert amorphous == "legendonly" and sum(n for *_, n in domains) == table["ae_N"].iloc[1]

    picture = browser.find_element("css selector", ".picture")
    curves = browser.execute_script(
        "return JSON.parse(arguments[0].lastElementChild.text)", picture
    )
    place = np.array(next(each for each in curves if each["name"] == "ae")["places"][-1])
    offset = (place - 50) / 100 * [picture.size["width"], picture.size["height"]]
    browser.execute_script("arguments[0].scrollIntoView()", picture)
    ActionChains(browser).move_to_element_with_offset(picture, *offset.round().tolist()).perform()
    assert f"{100 * table['ae'].iloc[-1]:.4g}" in picture.find_element("css selector", ".tip").text
    check_sound(browser)


def test_the_morphology_view_is_coloured_by_kind(show, tmp_path):
    path = shutil.copy(samples.COPOLYMER_RUNS[3], tmp_path / MARKUP)
    browser = show(analyze_morphology(path, model=MAP, frames="-2:", measures=False))
    assert "micelle" in [name for name, visible, _ in browser.execute_script(TRACES) if visible]
    check_sound(browser)


@pytest.mark.parametrize(
    ("format", "column", "points"), [("pdf", "double", 504), ("svg", "single", 239.76)]
)
def test_figures_are_saved_at_a_columns_width_with_their_numbers(
    crystal, format, column, points, tmp_path
):
    crystal.save_figures(tmp_path, format, column)
    assert len(list(tmp_path.glob(f"*.{format}"))) == len(crystal.figures)
    content = (tmp_path / f"crystallinity.{format}").read_bytes()
    assert float(re.search(rb'(?:MediaBox \[ 0 0 |width=")([\d.]+)', content)[1]) == points
    drawn = pd.read_csv(tmp_path / "crystallinity.csv").query("series == 'ae' and panel == 1")
    np.testing.assert_allclose(drawn["y"], 100 * crystal.tables["crystallinity"]["ae"], rtol=1e-6)
    with pytest.raises(PolyjaxError, match="not empty"):
        crystal.save_figures(tmp_path)


def test_a_viewer_gets_the_bonds_and_the_size_of_the_beads(crystal, sample, tmp_path):
    crystal.save(tmp_path)
    assert np.array_equal(read(tmp_path / "bonds.data")[0].bonds, sample[0].chains.bonds)
    first_atom = (tmp_path / "bonds.data").read_text().partition("bpm/sphere")[2].split()
    assert float(first_atom[3]) == pytest.approx(0.5, abs=0.01)
