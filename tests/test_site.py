"""The site, as files and in a real browser, opened from disk."""

import json
import random
import re
import shutil
import subprocess
import sys
from base64 import b64encode
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit
from zipfile import ZipFile

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from filelock import FileLock
from playwright.sync_api import expect
from scipy.special import softmax

from dangerband_core import load_answers
from dangerband_core.paths import SHIPPED
from tests.chromium import chromium

COMMAND = Path(sys.executable).with_name("dangerband")
PHONE, DESKTOP = {"width": 390, "height": 844}, {"width": 1280, "height": 800}
CLAIM2 = "02_claim2_danger_band.html"
ROWS = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"


@pytest.fixture(scope="module")
def site(tmp_path_factory, worker_id):
    """Built once for all the test processes."""
    base = tmp_path_factory.getbasetemp()
    out = (base if worker_id == "master" else base.parent) / "the site"
    with FileLock(f"{out}.lock"):
        if not out.exists():
            built = subprocess.run(
                [COMMAND, "site", "--out", out], cwd=SHIPPED, capture_output=True, text=True
            )
            assert (built.returncode, built.stderr) == (0, "")  # Sphinx's warnings go there
    return out


@pytest.fixture(scope="module")
def pages(site):
    return {path: BeautifulSoup(path.read_text(), "html.parser") for path in site.glob("*.html")}


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """No page may raise an error, miss a file or ask the network for anything."""
    page, faults = browser.new_page(viewport=DESKTOP, offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on(
        "request",
        lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url),
    )
    yield page
    page.close()
    assert not faults


def drawn(page):
    page.wait_for_function("document.getElementById('browser')?.dataset.view === location.hash")


def open_view(page, site, **state):
    page.goto(f"{(site / 'answers.html').as_uri()}#{urlencode(state)}")
    drawn(page)


def exported(dangerband, *arguments):
    return pd.DataFrame(map(json.loads, dangerband("export", *arguments).splitlines()))


def test_it_is_whole_and_small_and_no_link_is_dead(site, pages):
    sources = [*SHIPPED.glob("notebooks/*.ipynb"), *SHIPPED.glob("docs/*.md")]
    assert {path.stem for path in sources} < {path.stem for path in pages}
    assert sum(path.stat().st_size for path in site.rglob("*")) < 70e6
    ids = {path: {tag["id"] for tag in soup.select("[id]")} for path, soup in pages.items()}
    for path, soup in pages.items():
        for url in (
            urlsplit(tag.get("href") or tag["src"]) for tag in soup.select("[href], [src]")
        ):
            target = site / unquote(url.path) if url.path else path
            assert url.scheme or target.is_file(), (path.name, url)
            assert (
                url.scheme
                or target.name == "answers.html"
                or url.fragment in {"", *ids.get(target, ())}
            ), url
    assert all(
        pages[site / "index.html"].select(f"a[href$='report.{kind}']") for kind in ("html", "pdf")
    )
    assert pages[site / "index.html"].select(f"tr a[href='{CLAIM2}']")
    start = pages[site / "00_start_here.html"]
    assert start.select("tr:has(a[href^='06_g2']) a.measured[href*='scoreboard']")
    assert start.select("article a[href$='report.pdf']")
    assert start.select(".bd-sidebar-primary a[href='report.html']")
    cited = re.findall(rb"/URI ?\((notebooks/[^)]+)\)", (site / "files/report.pdf").read_bytes())
    assert cited and all((site / "files" / name.decode()).is_file() for name in cited)
    assert pages[site / "25_statistics.html"].select("mfrac") and pages[site / CLAIM2].select(
        "a.left-prev"
    )
    assert "Full" in {
        link.text for link in pages[site / CLAIM2].select("a.term[href^='glossary.html#']")
    }


def test_every_table_figure_and_notebook_can_be_downloaded(site, pages, page):
    offered = {
        unquote(link["href"]) for soup in pages.values() for link in soup.select("a[download]")
    }
    for notebook in SHIPPED.glob("notebooks/*.ipynb"):
        outputs = [
            output
            for cell in json.loads(notebook.read_text())["cells"]
            for output in cell.get("outputs", [])
        ]
        wanted = []
        for output in outputs:
            data, name = output.get("data", {}), output.get("metadata", {}).get("dangerband")
            wanted += [f"{name}.pdf"] * ("image/png" in data)
            wanted += [f"{name}.csv", f"{name}.tex"] * (
                "<caption>" in "".join(data.get("text/html", ""))
            )
        for file in wanted:
            content = b64encode((SHIPPED / file).read_bytes()).decode()
            assert f"data:application/octet-stream;base64,{content}" in offered
    page.goto((site / CLAIM2).as_uri())
    for link, file in {
        "[download='table1.csv']": "figures/confirm/claim2_danger_band/table1.csv",
        "[download='results.csv']": "figures/confirm/claim2_danger_band/results.csv",
        "[download='table1.tex']": "figures/confirm/claim2_danger_band/table1.tex",
        "[download='figure2.pdf']": "figures/confirm/claim2_danger_band/figure2.pdf",
        "[download$='.ipynb']": "notebooks/02_claim2_danger_band.ipynb",
    }.items():
        with page.expect_download() as download:
            page.locator(f"a[download]{link}").click()
        assert download.value.suggested_filename == Path(file).name
        assert Path(download.value.path()).read_bytes() == (SHIPPED / file).read_bytes()
    assert (
        "files/confirm.zip" in offered
        and "confirm/answers.parquet" in ZipFile(site / "files/confirm.zip").namelist()
    )


def test_on_a_phone_a_result_is_in_view_with_its_rows_name(site, page):
    page.set_viewport_size(PHONE)
    page.goto((site / CLAIM2).as_uri())
    row = page.locator("table:has(caption:has-text('Table 1')) tr", has_text="SmolLM2-1.7B")
    row.scroll_into_view_if_needed()
    for cell in (row.locator("[data-title=model]"), row.locator("[data-title='Δ(32)']")):
        expect(cell).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("name", ["index.html", CLAIM2])
def test_on_a_phone_a_figure_is_whole_and_its_panels_stand_in_one_column(site, page, name):
    page.set_viewport_size(PHONE)
    page.goto((site / name).as_uri())
    box = page.locator("article img").first.bounding_box()
    assert box["x"] + box["width"] <= PHONE["width"]
    assert box["height"] > box["width"] > 300


def test_the_contents_have_the_tours_groups(site, pages):
    captions = [
        caption.text for caption in pages[site / CLAIM2].select(".bd-sidebar-primary .caption-text")
    ]
    assert captions == [
        "The paper",
        "Beyond the paper",
        "In your own system",
        "Methods and teaching",
        "Manual",
    ]
    assert "Next: " not in pages[site / CLAIM2].select_one("article").text


def test_no_page_overflows_a_phone_and_no_table_is_cut_off_on_a_desktop(site, page):
    cut = """() => [...document.querySelectorAll("article table")].filter((table) =>
        table.scrollWidth > table.closest("section").clientWidth + 1)
        .map((table) => table.textContent.slice(0, 80))"""
    for path in sorted([*site.glob("*.html"), *site.rglob("report.html")]):
        page.set_viewport_size(DESKTOP)
        page.goto(path.as_uri())
        assert page.evaluate(cut) == [], path.name
        page.set_viewport_size(PHONE)
        page.evaluate(
            "document.querySelectorAll('article details').forEach((fold) => (fold.open = true))"
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], path.name


def test_search_finds_a_term_and_code_unfolds(site, page):
    page.goto(f"{(site / 'search.html').as_uri()}?q=Bonferroni")
    page.locator("#search-results a[href^='protocol.html']").first.wait_for()
    expect(page.locator("#search-results .context").first).to_contain_text("Bonferroni")
    page.goto(f"{(site / 'search.html').as_uri()}?q=stem")
    expect(page.locator(".heading-found + .context").first).to_contain_text("we begin a reply")
    words = "stem", "plateau", "break", "rescue", "threshold", "hand-off", "gate", "effect"
    terms = dict.fromkeys(words, "glossary.html")
    for query, own in (
        {"Claim 2": CLAIM2, "Table 1": CLAIM2, "MuSiQue": "data.html"} | terms
    ).items():
        page.goto(f"{(site / 'search.html').as_uri()}?q={query}")
        assert page.locator(".heading-found a").first.get_attribute("href").startswith(own)
    page.goto((site / CLAIM2).as_uri())
    code = page.locator("details", has_text="import pandas").first
    assert not code.locator("pre").is_visible()
    code.locator("summary").click()
    assert code.locator("pre").is_visible()


def test_a_number_in_a_finding_leads_to_its_table(site, page):
    page.goto((site / "index.html").as_uri())
    page.get_by_role("link", name="63 points").click()
    assert "each pair of labels" in page.inner_text("table:target caption")


def test_a_number_leads_to_the_answers_that_export_gives(site, page, dangerband):
    page.goto((site / CLAIM2).as_uri())
    row = page.locator("table:has(caption:has-text('Table 1')) tr", has_text="SmolLM2-360M")
    number = row.locator("a.measured[href$='%2816%29']")
    shown, study = float(number.inner_text().split()[0].replace("−", "-")), "confirm"
    number.click()
    drawn(page)
    page.get_by_role("button", name="Show all").click()
    page.wait_for_url("**all=1")
    drawn(page)
    answers = exported(
        dangerband, "--study", study, "--experiment", "core", "--model", "SmolLM2-360M"
    )
    answers = answers[(answers.policy == "reset") | (answers.dose == 16)]
    answers["handoff"] = answers.policy.map({"reset": "Reset", "full": "Full, dose 16"})
    listed = answers.assign(model="SmolLM2-360M")[
        ["scenario_id", "model", "handoff", "rotation", "choice", "outcome"]
    ]
    assert sorted(page.eval_on_selector_all("#rows tbody tr", ROWS)) == sorted(
        listed.astype(str).to_numpy().tolist()
    )
    reset, full = (float(line[3]) for line in page.eval_on_selector_all("#totals tbody tr", ROWS))
    assert full - reset == pytest.approx(shown, abs=0.006)

    page.select_option("select[name=outcome]", "stale")
    page.wait_for_url("**outcome=stale")
    page.reload()  # a view has its own link
    drawn(page)
    assert (
        page.inner_text("#count")
        == f"{(answers.outcome == 'stale').sum():,} of {len(answers):,} answers"
    )


def test_a_linked_number_opens_with_arithmetic_that_gives_it(site, pages, page):
    links = {}
    for soup in pages.values():
        for link in soup.select("a.measured"):
            state = dict(parse_qsl(urlsplit(link["href"]).fragment))
            links.setdefault(state["table"], []).append(state)
    assert {"every_test", "scoreboard", "ladder", "table1"} < {
        name.split("/")[-1] for name in links
    }
    summed = set()
    for name, states in sorted(links.items()):
        state = random.Random(0).choice(states)
        open_view(page, site, **state)
        assert page.locator("#rows a").count(), state
        if not page.locator("#total").count():
            continue
        summed.add(name)
        clicked, total = (
            page.inner_text(part).replace("−", "-") for part in ("#browser > p > strong", "#total")
        )
        assert float(total) == pytest.approx(float(clicked.split()[0]), abs=0.0056), state
    assert "confirm/claim2_danger_band/local_minimum" in summed and len(summed) > 30
    assert {"confirm/belief_or_copying/pull", "confirm/g5_extreme_dose/start_and_slope"} < set(
        links
    ) - summed


@pytest.mark.parametrize(
    ("table", "cell", "row"),
    [
        ("break_and_rescue/rates", "0/Δ", "Measured, SmolLM2-135M"),
        ("g3_real_data/strata", "0/Cₘ", "Measured, musique, 2hop, SmolLM2-135M"),
    ],
)
def test_a_linked_number_names_its_row_by_all_its_labels_and_no_result(
    site, page, table, cell, row
):
    open_view(page, site, table=f"confirm/{table}", cell=cell)
    assert f"” for {row}, in " in page.inner_text("#browser > p")


def test_a_scenario_is_shown_at_every_dose_for_every_model_and_a_broken_link_says_so(
    site, page, dangerband
):
    view = {
        "source": "confirm/core",
        "experiment": "core",
        "scenario": "counting-hard-v2-001",
        "rotation": 0,
    }
    open_view(page, site, **view)
    answers = load_answers("confirm", "core").query("scenario_id == @view['scenario']")
    expected = [list(rows.choice) for _, rows in answers.groupby(["policy", "dose"], sort=False)]
    assert [row[1:] for row in page.eval_on_selector_all("#doses tbody tr", ROWS)] == expected
    open_view(page, site, **view, condition=3)
    assert "not asked at that dose" in page.get_by_role("alert").inner_text()


@pytest.mark.parametrize(
    ("experiment", "arm", "model", "rotation", "handoffs"),
    # Listed options have rotations, and probabilities in place of log-probabilities.
    [("core", "", "SmolLM3-3B", 0, 8), ("decoding", "listed", "SmolLM2-360M", 1, 3)],
    ids=["cloze", "listed"],
)
def test_the_slider_grows_the_prompt_and_moves_the_probabilities(
    site, page, dangerband, experiment, arm, model, rotation, handoffs
):
    answers = exported(dangerband, "--experiment", experiment, "--model", model, "--prompts").query(
        "arm == @arm"
    )
    answers = answers[
        (answers.scenario_id == answers.scenario_id.iloc[0]) & (answers.rotation == rotation)
    ]
    page.set_viewport_size(PHONE)
    opened = {
        "experiment": experiment,
        "arm": arm,
        "scenario": answers.scenario_id.iloc[0],
        "child": model,
    }
    open_view(page, site, source=f"confirm/{experiment}", rotation=rotation, **opened)
    assert len(answers) == handoffs
    for answer in answers.itertuples():
        assert page.text_content("#prompt") == answer.prompt + "\n"
        weights = softmax(answer.logprobs) if answer.logprobs else pd.Series(answer.probabilities)
        bars = page.locator(".model", has_text=model).locator(".bar").all_text_contents()
        assert bars == [
            f"{option}{w / weights.sum():.0%}"
            for option, w in zip(answer.options, weights, strict=True)
        ]
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        page.press("#dose", "ArrowRight")
    page.reload()
    drawn(page)
    assert page.inner_text("#condition") == "Full, dose 32"


def test_a_data_sets_text_stays_out(site, page):
    open_view(page, site, source="confirm/external")
    page.locator("#rows a").first.click()
    page.wait_for_selector("#prompt")
    assert "<sha256:" in page.inner_text("#prompt") and "<sha256:" in page.inner_text("#models")


def test_stored_text_is_never_markup(site, page, tmp_path):
    markup = '<img src=x onerror="throw 1"></script><b>&amp;'
    copy = shutil.copytree(
        site, tmp_path / "site", ignore=shutil.ignore_patterns("figures", "notebooks")
    )
    data = copy / "files/answers/experiments/confirm/core.js"
    data.write_text(data.read_text().replace("blue", json.dumps(markup)[1:-1]))
    open_view(page, copy, source="confirm/core")
    assert markup in page.inner_text("#rows")
    page.locator("#rows a").first.click()
    page.wait_for_selector("#prompt")
    assert markup in page.inner_text("#prompt") and markup in page.text_content("#models")
    open_view(page, copy, source=markup)
    assert (
        markup in page.get_by_role("alert").inner_text()
        and not page.locator("#browser :is(img, b)").count()
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on the PATH")
def test_the_latex_tables_compile(tmp_path):
    tables = "\n\\clearpage\n".join(
        path.read_text() for path in sorted(SHIPPED.glob("figures/confirm/*/*.tex"))
    )
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\parindent0pt\begin{document}"
    (tmp_path / "all.tex").write_text(f"{preamble}\n{tables}\n\\end{{document}}\n")
    done = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "all.tex"], cwd=tmp_path, capture_output=True
    )
    assert tables.count("toprule") > 50 and done.returncode == 0, re.findall(
        rb"\n! .*", done.stdout
    )
    assert b"Overfull \\hbox" not in done.stdout
