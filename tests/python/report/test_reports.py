import html
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib.figure
import numpy as np
import pytest

import kinema

MARKUP = '<script>alert("&amp;")</script>\'$\\nope$'
TIMES = np.linspace(0, 2, 60)


def parse(page):
    """The body. Apart from its <meta> tags a page is XML, whose parser forgives nothing."""
    root = ElementTree.fromstring(re.sub(r"<meta [^>]*>", "", page))
    assert not [e for e in root.iter() if e.tag in ("script", "link", "img", "iframe", "a")]
    assert not re.search(r"url\(|@import|https?:", page)
    for path in root.iter("path"):
        assert re.fullmatch(r"[MHV \d]*", path.get("d"))
    return root.find("body")


def figure_after(body, words):
    return float(re.search(words + r" ([\d.]+)%", " ".join(body.itertext()))[1])


def points(figure, ink):
    path = figure.find(f".//path[@class='{ink}']").get("d")
    return np.array(path[1:].split(), dtype=float).reshape(-1, 2)


def cells(body):
    rows = body.find(".//table[@class='heat']").findall("tr")[1:]
    return np.array([[float(cell.text) for cell in row.findall("td")] for row in rows])


def arches(count=8, names=("x", "y"), sign=1, seed=0):
    random = np.random.default_rng(seed)
    shape = sign * np.column_stack([np.sin(TIMES), -np.sin(TIMES) + TIMES])
    return [
        kinema.Trajectory(
            TIMES,
            shape + [1, -1] * random.normal(0, 0.05, 1) + random.normal(0, 0.003, (60, 2)),
            names,
        )
        for _ in range(count)
    ]


def test_diagnostics_agree_with_numpy():
    model = kinema.ProMP.fit(arches())
    demos = [*arches(seed=1), *arches(1, sign=1.6)]
    body = parse(kinema.report(model, demos))
    values = np.array([demo.values for demo in demos])
    gaps = values - model.mean(TIMES)
    distance = 100 * np.sqrt(np.mean((gaps / np.ptp(values, axis=(0, 1))) ** 2))
    coverage = 100 * np.mean(abs(gaps) <= 1.96 * model.std(TIMES))
    assert figure_after(body, "given lie") == pytest.approx(distance, abs=0.06)
    assert figure_after(body, "band holds") == pytest.approx(coverage, abs=0.06)
    assert "Look at demonstration 8" in " ".join(body.itertext())
    pooled = sum(model.covariance(time) for time in np.linspace(0, 2, 11))
    scales = np.sqrt(np.diag(pooled))
    np.testing.assert_allclose(cells(body), pooled / np.outer(scales, scales), atol=0.006)


def test_the_mean_is_drawn_where_the_axis_says():
    model = kinema.ProMP.fit(arches())
    figure = parse(kinema.report(model)).find(".//figure")
    ticks = figure.findall(".//text[@text-anchor='end']")
    line = np.polyfit([float(t.get("y")) - 8 for t in ticks], [float(t.text) for t in ticks], 1)
    drawn = np.polyval(line, points(figure, "mean")[:, 1])
    np.testing.assert_allclose(drawn, model.mean(np.linspace(0, 2, len(drawn)))[:, 0], atol=0.01)


@pytest.mark.parametrize("kind", ["promp", "dmp", "classifier", "library"])
def test_markup_stays_text(kind, tmp_path):
    demos = arches(names=(MARKUP, "b")) + arches(names=(MARKUP, "b"), sign=-1)
    labels = None
    if kind in ("promp", "dmp"):
        model = {"promp": kinema.ProMP, "dmp": kinema.DMP}[kind].fit(demos)
    else:
        fit = kinema.train_classifier if kind == "classifier" else kinema.SkillLibrary.fit
        model = fit(demos, [MARKUP] * 8 + ["b"] * 8)
        labels = [MARKUP] * 9 + ["b"] * 6 + ["<i>"]
    page = kinema.report(model, demos, labels, title=MARKUP, path=tmp_path / "page.html")
    body = parse(page)
    assert (tmp_path / "page.html").read_text() == page
    assert body.find("h1").text == body.find(".//figcaption").text == MARKUP
    assert body.find(".//svg").get("aria-label") == MARKUP
    parse(kinema.report(model))
    if labels:
        assert cells(body).tolist() == [[8, 1], [0, 6], [0, 1]]
        mistakes = [[cell.text for cell in row][:3] for row in body.findall(".//table")[1][1:]]
        assert sorted(mistakes) == [["series 15", "<i>", "b"], ["series 8", MARKUP, "b"]]


def test_many_dimensions_with_gaps_and_constants():
    values = np.random.default_rng(0).normal(size=(5, 40, 66)).cumsum(axis=1)
    values[:, :, 3], values[:, :, 4], values[0, 5:9] = 0, 1e9, np.nan
    page = kinema.report(kinema.ProMP.fit(values), values)
    assert len(parse(page).findall(".//figure")) == 66 + 3
    assert not re.search(r"\b(nan|inf)\b", page)


def test_either_sign_of_a_quaternion_is_the_same_rotation():
    angles = np.outer(np.linspace(0.9, 1.1, 5), TIMES / 2)
    turns = np.stack([np.cos(angles), *np.multiply.outer([0.6, 0.0, 0.8], np.sin(angles))], axis=2)
    model = kinema.ProMP.fit([kinema.Trajectory(TIMES, q, ["qw", "qx", "qy", "qz"]) for q in turns])
    same, flipped = (figure_after(parse(kinema.report(model, q)), "lie") for q in (turns, -turns))
    assert same == flipped < 5


def test_cycles_are_cut_and_brought_into_step():
    def rhythm(start):
        times = np.linspace(0, 8, 800)
        angle = 2 * np.pi * (times + start)
        return [kinema.Trajectory(times, np.column_stack([np.sin(angle), np.cos(angle)]))]

    model = kinema.ProMP.fit(rhythm(0), cyclic=True)
    assert figure_after(parse(kinema.report(model, rhythm(0.37))), "given lie") < 2


def test_bad_input_is_refused():
    model = kinema.ProMP.fit(arches())
    with pytest.raises(kinema.InvalidInput, match="demonstration 0 has 3 dimensions"):
        kinema.report(model, [np.zeros((5, 3))])
    with pytest.raises(kinema.InvalidInput, match="lacks the column"):
        kinema.report(model, arches(names=("a", "b")))
    with pytest.raises(kinema.InvalidInput, match="not str"):
        kinema.report("model.json")
    with pytest.raises(kinema.InvalidInput, match="8 series but 1 labels"):
        kinema.report(kinema.train_classifier(arches(), "aaaabbbb"), arches(), ["a"])


@pytest.mark.parametrize("kind", ["promp", "dmp"])
def test_the_command_draws_via_points_and_spares_its_inputs(kind, command, examples, tmp_path):
    demos = shutil.copytree(examples / "reach", tmp_path / "reach")
    model, page = tmp_path / "<b>.json", tmp_path / "page.html"
    command("learn", demos, "--model", kind, "-o", model)
    command("report", model, demos, "--via", "end:0.55,0.15,0.12", "-o", page)
    body = parse(page.read_text())
    assert body.find("h1").text == "<b>.json"
    assert sorted(row[0].text for row in body.find(".//table")[1:])[0] == "demo1.csv"
    figure = body.find(".//figure")
    assert len(figure.findall(".//path[@class='demonstration']")) == 6
    dot = figure.findall(".//circle")[-1]
    assert points(figure, "mean")[-1].tolist() == [float(dot.get("cx")), float(dot.get("cy"))]
    first, *others = sorted(demos.iterdir())
    for arguments in ([demos, "-o", model], [demos, "-o", first], ["-o", first, *others]):
        before = model.read_bytes(), first.read_bytes()
        assert command("report", model, *arguments, check=False).returncode == 1
        assert (model.read_bytes(), first.read_bytes()) == before


@pytest.mark.parametrize("learn", [["train"], ["learn", "--model", "library"]])
def test_the_command_reads_labels(learn, command, examples, tmp_path):
    model, page, test = tmp_path / "m.json", tmp_path / "m.html", examples / "gestures_test.ts"
    command(*learn, examples / "gestures_train.ts", "-o", model)
    command("report", model, test, "-o", page)
    _, counts = np.unique(kinema.read_labelled(test)[1], return_counts=True)
    assert cells(parse(page.read_text())).sum(axis=1).tolist() == counts.tolist()


def test_plots_draw_on_the_axes_given():
    demos = arches(names=(MARKUP, "b"))
    model = kinema.ProMP.fit(demos)
    figure = matplotlib.figure.Figure()
    axes = figure.subplots(1, 3)
    kinema.plot.model(model, axes[:2], dimensions=["b", 0], samples=2)
    kinema.plot.trajectories(demos, axes[0], dimensions="b", duration=4)
    kinema.plot.confusion_matrix([MARKUP, "b", "b"], [MARKUP, MARKUP, "b"], axes[2])
    figure.draw_without_rendering()
    times, mean = axes[0].lines[0].get_data()
    np.testing.assert_allclose(mean, model.mean(times)[:, 1])
    np.testing.assert_allclose(axes[0].lines[-1].get_data(), [2 * TIMES, demos[-1].values[:, 1]])
    assert (len(axes[0].lines), axes[1].get_title()) == (11, MARKUP)
    assert axes[2].images[0].get_array().tolist() == [[1, 0], [1, 1]]
    with pytest.raises(kinema.InvalidInput, match="as many axes"):
        kinema.plot.model(kinema.DMP.fit(demos), axes[0])


def test_matplotlib_is_imported_on_first_use():
    check = "import sys, kinema; assert 'matplotlib' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize("kind", [["--model", "promp"], ["--model", "dmp"], ["--cyclic"]])
def test_a_duration_retimes_the_plots_but_not_the_diagnostics(kind, command, tmp_path):
    demo, model, page = tmp_path / "demo.csv", tmp_path / "model.json", tmp_path / "page.html"
    times = np.linspace(0, 2, 400)
    kinema.Trajectory(times, np.sin(times * (12 if "--cyclic" in kind else 1))).save(demo)
    command("learn", demo, *kind, "-o", model)
    kinema.load(model).with_duration(5).save(tmp_path / "slow.json")

    def report(*arguments):
        command("report", *arguments, "-o", page)
        return parse(page.read_text())

    via = ["--via", "5:0.5"]
    drawn = [report(model, "--duration", 5, *via), report(tmp_path / "slow.json", *via)]
    assert len({ElementTree.tostring(body.find(".//figure")) for body in drawn}) == 1
    measured = [report(model, demo, "--duration", 5), report(model, demo)]
    assert len({ElementTree.tostring(body.find(".//table")) for body in measured}) == 1


def test_mistaken_arguments_get_a_hint():
    model = kinema.ProMP.fit([demo.values for demo in arches()])
    with pytest.raises(kinema.InvalidInput, match="path='page.html'"):
        kinema.report(model, arches(), "page.html")
    with pytest.raises(kinema.InvalidInput, match="has 7 dimensions.*learned with columns"):
        kinema.report(model, [np.ones((9, 7))])


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_diagnostics_fit_a_phone(command, tmp_path):
    for number, demo in enumerate(arches()):
        demo.save(tmp_path / f"subject_04_recording_20240101_{number}.csv")
    command("learn", ".", "-o", "model.json", cwd=tmp_path)
    page = command("report", "model.json", ".", "-o", "/dev/stdout", cwd=tmp_path).stdout.decode()
    # A frame, since the window cannot be made so narrow.
    (tmp_path / "phone.html").write_text(
        f'<iframe width="390" srcdoc="{html.escape(page)}" onload="'
        "const box = this.contentDocument.querySelector('.scroll');"
        'document.title = `${box.scrollWidth - box.clientWidth} px hidden`"></iframe>'
    )
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-background-networking"]
    browser += [f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", tmp_path / "phone.html"]
    assert b"<title>0 px hidden" in subprocess.run(browser, capture_output=True, timeout=60).stdout


def read_limit_table(body):
    header, *rows = next(t for t in body.iter("table") if "peak velocity" in "".join(t.itertext()))
    return {row[0].text: [cell.text for cell in row][1:] for row in rows}


@pytest.mark.parametrize("kind", ["promp", "dmp"])
def test_the_command_reports_the_motion_that_generate_writes(kind, command, examples, tmp_path):
    model, page, motion = (tmp_path / name for name in ("m.json", "m.html", "m.npy"))
    command("learn", examples / "reach", "--model", kind, "-o", model)
    plan = ["--limits", examples / "gantry/gantry.urdf", "--max-acceleration", 3]
    plan += ["--duration", "shortest", "--via", "end:0.55,0.15,0.12"]
    derivatives = ["--velocities", "--accelerations", "--rate", 2000]
    command("generate", model, *plan, *derivatives, "-o", motion)
    command("report", model, examples / "reach", *plan, "-o", page)
    body, table = parse(page.read_text()), np.load(motion)
    assert "within all of its limits" in page.read_text()
    rows = read_limit_table(body)
    assert [rows["z"][index] for index in (1, 3, 5)] == ["-0.2 to 0.7", "0.8", "3"]
    peaks = [float(rows[name][index]) for index in (2, 4) for name in "xyz"]
    np.testing.assert_allclose(peaks, abs(table[:, 4:]).max(axis=0), rtol=5e-3)
    # The heights of the two limits calibrate the axis.
    figure = body.find(".//figure")
    low, high = (float(e.get("d").split()[2]) for e in figure.findall(".//path[@class='limit']"))
    end = -0.2 + (points(figure, "mean")[-1, 1] - low) / (high - low)
    assert end == pytest.approx(0.55, abs=0.01)


def test_limits_are_checked_but_not_enforced():
    model = kinema.ProMP.fit(arches())
    page = kinema.report(model, limits=kinema.Limits(-1000, 0.8, max_jerk=1e6))
    assert "Violation: the position of" in page and "peak jerk" in page
    assert len(parse(page).find(".//figure").findall(".//path[@class='limit']")) == 1


def test_a_plan_brings_its_limits_and_obstacles():
    demos = arches()
    obstacle = ([np.sin(1), 1 - np.sin(1) - 0.02], 0.1)
    limits = kinema.Limits(max_velocity=5)
    plan = kinema.plan_motion(kinema.ProMP.fit(demos), obstacles=[obstacle], limits=limits)
    body = parse(kinema.report(plan, demos))
    assert read_limit_table(body)["x"][3] == "5"
    view = body.findall(".//figure")[-1]
    circle, path = points(view, "obstacle")[:-1], points(view, "mean")
    distances = np.linalg.norm(path - circle.mean(axis=0), axis=1)
    assert 0.95 < distances.min() / (np.ptp(circle[:, 0]) / 2) < 1.5


def test_planning_options_are_refused_for_a_classifier(command, examples, tmp_path):
    command("train", examples / "gestures_train.ts", "--channels", 16, "-o", tmp_path / "m.json")
    arguments = tmp_path / "m.json", "--max-velocity", 1, "-o", tmp_path / "m.html"
    assert b"--max-velocity needs a ProMP" in command("report", *arguments, check=False).stderr


def test_a_plot_keeps_a_spike_of_one_sample():
    values = np.linspace(0, 1, 5000)
    model = kinema.ProMP.fit([values, values + 0.01])
    values[1234] = 3
    figure = parse(kinema.report(model, [values], remove_glitches=False)).find(".//figure")
    heights = points(figure, "demonstration")[:, 1]
    assert len(heights) < 400
    assert (heights.min() - heights[0]) / (heights[-1] - heights[0]) == pytest.approx(3, abs=0.1)
