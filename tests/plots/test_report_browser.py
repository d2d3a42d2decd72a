"""The page in headless Chromium. One browser serves every test."""

import base64
import http.server
import io
import json
import os
import shutil
import subprocess
import threading

import numpy
import pytest
from PIL import Image
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from report_pages import HOSTILE, batching, finding, make_report
from synthetic_results import (
    change,
    comparison,
    latency_point,
    measured,
    rate_point,
    result,
    sweep,
    unmeasured,
)

QUIETLY = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--window-size=1280,1000"),
]
# As text, neither the sizes nor the rates sort in this order.
RATES = {64: 9.5e5, 512: 1.2e7, 4096: 2e6, 1 << 20: 8e3}


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    programs = {name: shutil.which(name) for name in ("chromium", "chromedriver")}
    assert all(programs.values()), "chromium or chromedriver is not on PATH; `ci/install test` installs them"
    options = webdriver.ChromeOptions()
    options.binary_location = programs["chromium"]
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    for flag in (*QUIETLY, *as_root, f"--user-data-dir={tmp_path_factory.mktemp('browser')}"):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    driver = webdriver.Chrome(service=Service(programs["chromedriver"]), options=options)
    driver.set_script_timeout(120)
    yield driver
    driver.quit()


@pytest.fixture
def visit(browser):
    """Opens a page. Afterwards it must have logged nothing, and asked for nothing outside itself."""
    addresses = []

    def open_page(page):
        browser.get("about:blank")
        browser.get_log("browser")
        browser.get_log("performance")
        addresses.append(page.as_uri())
        browser.get(addresses[0])

    yield open_page
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    requests = [
        one["params"]["request"]["url"] for one in events if one["method"] == "Network.requestWillBeSent"
    ]
    assert [url for url in requests if not url.startswith("data:")] == addresses


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    points = [
        measured("bandwidth", {"transport": "rc", "size": size}, {"ops_per_second": {"value": rate}})
        for size, rate in RATES.items()
    ]
    points += [
        rate_point("postlist", axes, axes["postlist"] * {"rc": 1e6, "ud": 3e6}[axes["transport"]])
        for axes in sweep(transport=["rc", "ud"], postlist=[1, 2, 4])
    ]
    points += [unmeasured("postlist", {"postlist": at}) for at in (8, 16)]
    return make_report(tmp_path_factory.mktemp("small"), nic=result(points, "simulated"))


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    findings = {"peak": finding("Peak", 1e6, "ops_per_second", points=["postlist/postlist:900"])}
    document = batching({at: at * 1e3 for at in range(1, 1001)}, findings=findings)
    return make_report(tmp_path_factory.mktemp("long"), nic=document)


def find(browser, selector):
    return browser.find_element(By.CSS_SELECTOR, selector)


def click(browser, element):
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
    element.click()


def column(browser, anchor, number):
    script = (
        "return Array.from(document.querySelectorAll(arguments[0]), (cell) => cell.firstChild?.data ?? '')"
    )
    return [
        text.strip() for text in browser.execute_script(script, f"#{anchor} tbody td:nth-child({number})")
    ]


def sort_by(browser, anchor, title):
    click(browser, browser.find_element(By.XPATH, f"//*[@id='{anchor}']//button[.='{title}']"))


def point_at(browser, image, x, y):
    box = browser.execute_script("return arguments[0].getBoundingClientRect().toJSON()", image)
    place = {"x": box["left"] + x, "y": box["top"] + y}
    browser.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": "mouseMoved", **place})


def test_pointing_at_a_mark_that_the_eye_finds_shows_its_value(browser, visit, small):
    visit(small)
    image, readout = (find(browser, f"#figure-bandwidth-rate {part}") for part in ("img", ".readout"))
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", image)
    pixels = numpy.asarray(Image.open(io.BytesIO(image.screenshot_as_png)).convert("RGB")).astype(int)
    # Only the line is blue. Its highest pixel is at the peak, and its last at the largest size.
    ys, xs = numpy.nonzero((pixels[..., 2] - pixels[..., 0] > 100) & (pixels[..., 0] < 10))
    for at, expected in (
        (ys.argmin(), "512 B\nMessage rate: 12 Mops/s"),
        (xs.argmax(), "1 MiB\nMessage rate: 8 kops/s"),
    ):
        point_at(browser, image, int(xs[at]), int(ys[at]))
        assert readout.text == expected
        ring, frame = find(browser, "#figure-bandwidth-rate .cursor").rect, image.rect
        centre = [
            ring[axis] + ring[size] / 2 - frame[axis] for axis, size in (("x", "width"), ("y", "height"))
        ]
        assert centre == pytest.approx([xs[at], ys[at]], abs=8)
    point_at(browser, image, 5, 5)
    assert not readout.is_displayed()


def test_the_keyboard_reads_every_value(browser, visit, small):
    visit(small)
    browser.execute_script("arguments[0].focus()", find(browser, "#figure-bandwidth-rate .frame"))
    steps = [
        (Keys.TAB, "RC, postlist 1\nMessage rate: 1 Mops/s (950 kops/s to 1.05 Mops/s)"),
        (Keys.ARROW_RIGHT, "RC, postlist 2\nMessage rate: 2 Mops/s"),
        (Keys.ARROW_DOWN, "UD, postlist 2\nMessage rate: 6 Mops/s"),
        (Keys.END, "UD, postlist 4\nMessage rate: 12 Mops/s"),
        (Keys.ARROW_RIGHT, "UD, postlist 4\n"),
        (Keys.ARROW_UP, "RC, postlist 4\n"),
    ]
    readout = find(browser, "#figure-postlist .readout")
    for key, expected in steps:
        webdriver.ActionChains(browser).send_keys(key).perform()
        assert readout.text.startswith(expected)
    webdriver.ActionChains(browser).send_keys(Keys.ESCAPE).perform()
    assert not readout.is_displayed()


def test_tables_sort_by_value_and_not_by_text(browser, visit, small):
    visit(small)
    sort_by(browser, "table-1", "Message rate")
    assert column(browser, "table-1", 2) == ["8 kops/s", "950 kops/s", "2 Mops/s", "12 Mops/s"]
    sort_by(browser, "table-1", "Payload size")
    assert column(browser, "table-1", 1) == ["64 B", "512 B", "4 KiB", "1 MiB"]
    browser.switch_to.active_element.send_keys(Keys.ENTER)
    assert column(browser, "table-1", 1) == ["1 MiB", "4 KiB", "512 B", "64 B"]
    assert find(browser, "#table-1 [aria-sort=descending]").text == "Payload size"
    for _ in ("ascending", "descending"):
        sort_by(browser, "summary", "Highest throughput")
        assert column(browser, "summary", 3) == ["768 Mb/s", ""]


def test_rows_that_are_held_back_can_be_sorted_found_and_shown(browser, visit, long):
    visit(long)
    status = find(browser, "#table-1 [role=status]")
    assert (len(column(browser, "table-1", 1)), status.text) == (300, "300 of 1,000 rows")
    click(browser, find(browser, ".card summary"))
    click(browser, find(browser, ".card a"))
    assert find(browser, "tr:target td").text == "900"
    for _ in ("ascending", "descending"):
        sort_by(browser, "table-1", "Message rate")
    assert column(browser, "table-1", 1)[:2] == ["1000", "999"]
    search = find(browser, "#table-1 input")
    search.send_keys("postlist:65")
    assert column(browser, "table-1", 1) == [*map(str, range(659, 649, -1)), "65"]
    assert status.text == "11 rows out of 1,000 match “postlist:65”"
    search.send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.DELETE)
    click(browser, find(browser, "#table-1 .more"))
    assert (len(column(browser, "table-1", 1)), status.text) == (1000, "1,000 rows")


def test_hostile_text_stays_text(browser, visit, tmp_path):
    points = [
        rate_point(HOSTILE, {"mode": HOSTILE}, 1e6, warnings=[HOSTILE]),
        latency_point("latency", {"op": HOSTILE, "size": 8}, 1000),
        unmeasured("latency", {"op": HOSTILE}, "failed") | {"reason": HOSTILE},
        unmeasured(HOSTILE, {"size": 1}) | {"reason": HOSTILE},
    ]
    document = result(
        points,
        label=HOSTILE,
        complete=False,
        stopped=HOSTILE,
        findings={
            "x": finding(HOSTILE, 1, "count", text=HOSTILE, points=[HOSTILE], details={HOSTILE: HOSTILE})
        },
        summary={"sections": [{"title": HOSTILE, "lines": [f"{HOSTILE}."]}]},
    )
    document["hosts"][0] |= {"hostname": HOSTILE, "command_line": [HOSTILE], HOSTILE: HOSTILE}
    ready = comparison(
        [change(HOSTILE, 0.01, HOSTILE, reason=HOSTILE)], notes=[HOSTILE], measure_again=[HOSTILE]
    )
    visit(make_report(tmp_path, a=document, c=ready))
    assert browser.title.startswith(HOSTILE)
    for part in (
        "h1",
        ".banner.doubt + .banner",
        *(f"#{one}" for one in ("findings", "summary", "checks", "tables")),
    ):
        assert HOSTILE in find(browser, part).text, part
    for part in ("#set-up", "#warnings", "#failed", "#skipped"):
        assert HOSTILE in find(browser, part).text, part
    figure = "#figures figure:not([id^=figure-latency])"
    find(browser, f"{figure} .frame").send_keys(Keys.HOME)
    assert HOSTILE in find(browser, f"{figure} .readout").text
    images = browser.execute_script("return Array.from(document.images, (image) => image.naturalWidth > 0)")
    assert images == [True] * len(browser.find_elements(By.TAG_NAME, "figure"))
    assert browser.execute_script("return window.attacked") is None


def test_the_policy_stops_whatever_might_get_into_the_page(browser, small):
    requests = []

    class Listener(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    script = """
        const [address, done] = arguments;
        const blocked = new Set();
        document.addEventListener("securitypolicyviolation", (event) => {
          if (blocked.add(event.effectiveDirective).size === 3) done([...blocked].sort());
        });
        document.body.insertAdjacentHTML("beforeend", `<img src="${address}" onerror="window.attacked=1">`);
        fetch(address).catch(() => {});
    """
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Listener) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            browser.get(small.as_uri())
            blocked = browser.execute_async_script(script, f"http://127.0.0.1:{server.server_port}/")
        finally:
            server.shutdown()
    assert blocked == ["connect-src", "img-src", "script-src-attr"]
    assert requests == []
    assert browser.execute_script("return window.attacked") is None


def printed_pages(browser):
    a4 = {"paperWidth": 8.27, "paperHeight": 11.69}
    pdf = base64.b64decode(browser.execute_cdp_cmd("Page.printToPDF", a4)["data"])
    text = subprocess.run(
        ["pdftotext", "-layout", "-", "-"], input=pdf, capture_output=True, check=True
    ).stdout
    return [" ".join(page.split()) for page in text.decode().split("\f")[:-1]]


def test_print_unfolds_lists_and_says_on_every_page_that_it_is_not_hardware(browser, visit, small):
    visit(small)
    pages = printed_pages(browser)
    assert len(pages) > 1
    assert all("not from RDMA hardware" in page for page in pages)
    text = " ".join(pages)
    assert all(part in text for part in ("1 MiB 8 kops/s", "Host alpha beta", "postlist/postlist:16"))
    assert "Click a heading" not in text
    assert browser.find_elements(By.CSS_SELECTOR, "details[open]") == []


def test_print_cuts_no_table_and_repeats_its_headings(browser, visit, long):
    visit(long)
    pages = printed_pages(browser)
    last = next(page for page in pages if "300 300 kops/s" in page)
    assert last.startswith("Work requests per doorbell Message rate")
    assert "300 of 1,000 rows" in " ".join(pages)
    assert "not from RDMA hardware" not in last


def test_nothing_overflows_a_phone(browser, visit, small):
    phone = {"width": 400, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    try:
        visit(small)
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 400
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
