"""Opens the HTML report in Chromium, the Chrome trace in HolisticTraceAnalysis, and stacks in their own readers."""

import json
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from hta.trace_analysis import TraceAnalysis
from selenium import webdriver
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.common.by import By

ROOT = Path(__file__).resolve().parents[2]


def run(*command):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True)


def scull(*arguments):
    return run(ROOT / "build/bin/scull", *arguments).stdout


class InAFolder(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)

    def two_models(self):
        """The profiles of "image_network", which takes far longer, and of "spirals"."""
        image, spirals = self.folder / "image", self.folder / "spirals"
        model = ROOT / "tests/data/paddle-2.6/image_network"
        scull("run", model, "--shape=x:8,3,200,200", "--steps=30", "--threads=1", f"--profile={image}")
        scull("run", ROOT / "examples/spirals", "--steps=5", "--threads=1", f"--profile={spirals}")
        return image, spirals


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

    def open(self, *profiles):
        scull("report", *profiles, "--format=html", f"--out={self.folder / 'page.html'}")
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
        self.assertNotIn("NaN", self.browser.execute_script("return document.getElementById('details').innerHTML"))

    def test_a_model_is_chosen_from_the_selector_or_the_bar(self):
        self.open(*self.two_models())
        self.assertEqual(
            [each.text for each in self.find("#selector button")], ["All models", "image_network", "spirals"]
        )
        self.assertIn("image_network takes", self.find("#models .lead")[0].text)
        self.assertEqual(len(self.find("#steps-plot circle")), 35)
        self.assertIn("conv2d", self.find("#by_class")[0].text)
        self.press("#selector", "spirals")
        self.assertEqual(len(self.find("#steps-plot circle")), 5)
        self.assertEqual(self.find("#flame-graph div")[0].text, "spirals 100.0%")
        self.assertIn("sgd", self.find("#by_class")[0].text)
        self.assertNotIn("conv2d", self.find("#by_class")[0].text)
        self.find("#models .stack div")[0].click()
        self.assertEqual(self.find("#selector [aria-pressed=true]")[0].text, "image_network")

    def test_each_plot_names_its_axes_and_each_tab_has_rows(self):
        self.open_run("--steps=4")
        self.assertEqual([len(plot.find_elements(By.CSS_SELECTOR, ".axis")) for plot in self.find("svg")], [2, 2, 2])
        tabs = self.find("#tabs > .bar button")
        self.assertEqual(
            {tab.text for tab in tabs}, {"ops", "layers", "instructions", "path", "summary", "memory", "events"}
        )
        for tab in tabs:
            tab.click()
            self.assertNotEqual(self.find("#view tbody tr"), [])
        self.find("#tabs input")[0].send_keys("SGD")
        self.assertEqual({"sgd" in row.text for row in self.find("#view tbody tr")}, {True})

    def test_the_flame_graph_zooms_and_a_step_leads_to_the_timeline(self):
        self.open_run("--steps=4")
        frame = max(self.find("#flame-graph div")[2:], key=lambda each: each.size["width"])
        name, whole = frame.text.split()[0], self.find("#flame-graph")[0].size["width"]
        self.assertLess(frame.size["width"], whole - 5)
        frame.click()
        zoomed = self.find("#flame-graph div")[2]
        self.assertEqual((zoomed.text.split()[0], zoomed.size["width"]), (name, whole))
        before = self.picture()
        self.find("#steps-plot circle")[0].click()
        self.assertNotEqual(self.picture(), before)

    def test_shows_every_rank(self):
        self.open(*(ROOT / f"tests/data/timelines/v1_rank{rank}.timeline" for rank in (0, 1)))
        self.assertEqual([label.text for label in self.find("#wall .labelled > span")], ["rank 0", "rank 1"])
        self.assertEqual(len(self.find("#by_rank tbody tr")), 2)
        self.assertIn("rank 1", self.find("#steps-card .legend")[0].text)
        tracks = self.browser.execute_script("return JSON.parse(data.textContent).timeline.tracks")
        self.assertEqual({track["name"].split(",")[0] for track in tracks}, {"rank 0", "rank 1"})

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
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'}); arguments[0].focus()", canvas)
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
        for tab in self.find("#tabs > .bar button"):
            tab.click()
            self.assertNotEqual(self.find("#view")[0].text, "")
            self.assertEqual(self.find("img"), [])
        self.assertEqual(self.browser.title, "scull profile")

    def test_totals_alone_have_tables_but_no_timeline(self):
        self.open_run("--steps=10", "--ring_mib=0")
        self.assertEqual(self.find("#timeline"), [])
        self.assertGreater(len(self.find("#by_node tbody tr")), 10)


class Stacks(InAFolder):
    def setUp(self):
        super().setUp()
        self.profiles = self.two_models()
        models = json.loads(scull("report", *self.profiles, "--format=json"))["models"]
        self.ns = {model["name"]: round(model["total_us"] * 1000) for model in models}

    def test_pprof_gives_each_model_its_time_and_each_op_its_calls(self):
        scull("export", *self.profiles, "--to=pprof", f"--out={self.folder / 'p.pb.gz'}")

        def top(*flags):
            shown = run("go", "tool", "pprof", "-top", "-nodefraction=0", *flags, self.folder / "p.pb.gz")
            self.assertEqual(shown.stderr, "")
            rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+% +(.*)$", shown.stdout, re.MULTILINE)
            return {name: (int(flat), int(total)) for flat, total, name in rows}

        times = top("-unit=ns")
        self.assertEqual({name: times[name][1] for name in self.ns}, self.ns)
        self.assertEqual(top("-sample_index=calls")["sgd"][0], 5 * 6)

    def test_flamegraph_pl_draws_every_folded_stack(self):
        scull("export", *self.profiles, "--to=folded", f"--out={self.folder / 'folded.txt'}")
        script = shutil.which("flamegraph.pl") or "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
        drawn = run("perl", script, "--minwidth=0", "--countname=ns", self.folder / "folded.txt")
        self.assertEqual(drawn.stderr, "")
        titles = [
            title.text for title in ElementTree.fromstring(drawn.stdout).iter("{http://www.w3.org/2000/svg}title")
        ]
        for name, ns in self.ns.items():
            self.assertIn(f"{name} ({ns:,} ns", "\n".join(titles))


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
