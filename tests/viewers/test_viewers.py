"""Opens the HTML report in headless Chromium, and the Chrome trace in HolisticTraceAnalysis."""

import json
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from hta.trace_analysis import TraceAnalysis
from selenium import webdriver
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.common.by import By

ROOT = Path(__file__).resolve().parents[2]


def scull(*arguments):
    subprocess.run([ROOT / "build/bin/scull", *map(str, arguments)], check=True, capture_output=True)


class InAFolder(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)


class Page(InAFolder):
    @classmethod
    def setUpClass(cls):
        options = webdriver.ChromeOptions()
        # Chromium's sandbox cannot start as root, and the pages are our own.
        for flag in ("--headless=new", "--no-sandbox", "--window-size=1300,1400", "--disable-background-networking"):
            options.add_argument(flag)
        cls.browser = webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
        cls.addClassCleanup(cls.browser.quit)

    def tearDown(self):
        self.assertEqual(self.browser.get_log("browser"), [])
        self.assertEqual(self.browser.execute_script("return performance.getEntriesByType('resource')"), [])

    def open(self, profile):
        scull("report", profile, "--format=html", f"--out={self.folder / 'page.html'}")
        self.browser.get((self.folder / "page.html").as_uri())

    def open_run(self, *flags):
        scull("run", ROOT / "examples/spirals", "--threads=1", f"--profile={self.folder / 't'}", *flags)
        self.open(self.folder / "t")

    def find(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def press(self, selector, label):
        next(button for button in self.find(selector + " button") if button.text == label).click()

    def picture(self):
        return self.browser.execute_script("return document.getElementById('timeline').toDataURL()")

    def test_shows_the_findings_and_both_plots(self):
        self.open_run("--steps=1")
        self.assertIn("cold start", self.find(".finding")[0].text)
        self.assertGreater(len(self.find("#roofline-plot circle")), 10)
        self.assertIn("peak", self.find("#memory-plot")[0].text)
        self.assertNotIn("NaN", self.browser.execute_script("return document.querySelector('.row ~ .row').innerHTML"))

    def test_sorts_by_number_and_not_by_text(self):
        self.open_run("--steps=4")
        self.press("#tabs", "events")
        for descends in (True, False):
            self.press("#events", "Calls")
            calls = [int(cell.text) for cell in self.find("#events td:nth-child(2)")]
            self.assertEqual(calls, sorted(calls, reverse=descends))
        self.assertTrue(calls[0] < 10 < calls[-1])

    def test_the_timeline_zooms_pans_and_shows_dependencies(self):
        self.open_run("--steps=20000", f"--feed={ROOT / 'examples/spirals/points.npz'}")
        self.assertLess((self.folder / "page.html").stat().st_size, 3e6)
        canvas = self.find("#timeline")[0]
        ops_row = 22 + 18 + 33 - canvas.size["height"] // 2
        typical = self.picture()
        for action in (
            lambda: ActionChains(self.browser).scroll_from_origin(ScrollOrigin.from_element(canvas), 0, -200).perform(),
            lambda: ActionChains(self.browser).drag_and_drop_by_offset(canvas, 80, 0).perform(),
            lambda: self.find("#jumps input")[0].click(),
            lambda: self.press("#jumps", "whole run"),
        ):
            before = self.picture()
            action()
            self.browser.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0], 100))")
            self.assertNotEqual(self.picture(), before)
        self.find("#jumps input")[0].click()
        self.press("#jumps", "typical step")
        self.assertEqual(self.picture(), typical)
        ActionChains(self.browser).move_to_element_with_offset(canvas, 0, ops_row).click().perform()
        self.assertRegex(self.find("#selected")[0].text, r"block 0, op.* It waits for [1-9]")
        self.assertNotEqual(self.picture(), typical)

    def test_names_stay_text(self):
        name = "</script><!--<img src=x onerror=\"document.title='run'\">"
        events = [
            {"ph": "X", "cat": "cpu_op", "name": text, "ts": at, "dur": length}
            for text, at, length in ((name, 0, 900), ("b", 900, 50))
        ]
        (self.folder / "trace").write_text(json.dumps(events))
        self.open(self.folder / "trace")
        self.assertIn(name, self.find(".finding")[0].text)
        for tab in self.find("#tabs button"):
            tab.click()
            self.assertNotEqual(self.find("#view")[0].text, "")
            self.assertEqual(self.find("img"), [])
        self.assertEqual(self.browser.title, "scull profile")

    def test_totals_alone_have_tables_but_no_timeline(self):
        self.open_run("--steps=10", "--ring_mib=0")
        self.assertEqual(self.find("#timeline"), [])
        self.assertGreater(len(self.find("#by_node tbody tr")), 10)


class HolisticTraceAnalysis(InAFolder):
    def load(self, profile):
        scull("export", profile, "--to=chrome", f"--out={self.folder / 'traces/trace.json'}")
        return TraceAnalysis(trace_dir=str(self.folder / "traces"), include_last_profiler_step=True)

    def test_finds_the_steps_and_ops_of_a_run(self):
        scull("run", ROOT / "examples/spirals", "--steps=3", "--threads=1", f"--profile={self.folder / 't'}")
        trace = self.load(self.folder / "t").t
        self.assertEqual(trace.get_iterations(0), [0, 1, 2])
        self.assertEqual((trace.get_trace(0)["name"] == trace.symbol_table.get_sym_id_map()["sgd"]).sum(), 18)

    def test_links_kernels_to_their_launches(self):
        events = [{"ph": "X", "cat": "user_annotation", "name": "ProfilerStep#0", "ts": 0, "dur": 1000}]
        for i in (1, 2):
            link = {"correlation": i}
            events.append(
                {"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "ts": 100 * i, "dur": 5, "args": link}
            )
            events.append(
                {"ph": "X", "cat": "kernel", "name": "k", "ts": 100 * i + 10, "dur": 40, "args": {**link, "stream": 7}}
            )
        (self.folder / "in").write_text(json.dumps(events))
        analysis = self.load(self.folder / "in")
        self.assertEqual(list(analysis.get_cuda_kernel_launch_stats(visualize=False)[0]["launch_delay"]), [5, 5])
        self.assertEqual(analysis.get_temporal_breakdown(visualize=False)["idle_time(us)"][0], 60)


if __name__ == "__main__":
    unittest.main()
