"""The reports, with the page in a real browser."""

import random
from xml.etree import ElementTree

import pytest

from orchestrator import report as reports
from orchestrator.diagnosis import Finding
from orchestrator.errors import UsageError
from orchestrator.manifest import Attempt
from tests.release.outputs import cell, error, finish
from tests.release.servers import program

MARKUP = '<img src=x onerror=alert(1)> & "{data}" | `a` [b](c)'
LOG = f"$ ovc model.onnx\nloading\n\x1b[31mERROR: no Grid {MARKUP}</script><!--<script>\x1b[0m\nbye\n"


@pytest.fixture(scope="module")
def browser():
    sync_api = pytest.importorskip("playwright.sync_api")
    chromium = program("chromium")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.fixture
def visit(browser):
    """Opens a page, which must raise no error or dialog and ask for nothing more."""
    page, mishaps, asked = browser.new_page(viewport={"width": 1400, "height": 900}), [], []
    page.set_default_timeout(180_000)
    for event in ("pageerror", "dialog", "console"):
        page.on(event, lambda what: mishaps.append(what))
    page.on("request", lambda request: asked.append(request.url))

    def visit(out):
        page.goto((out / "report.html").as_uri())
        return page

    yield visit
    assert not mishaps and len(asked) == 1
    page.close()


def failure(out, label):
    finding = Finding("unsupported-op", "error", f"it lacks {MARKUP}")
    attempt = Attempt(number=1, repairs=[], outcome="failed", findings=[finding], log="logs/1.log", seconds=2)
    manifest = cell(out, label, status="failed", reason=f"Bad\x00\n{MARKUP}", attempts=[attempt])
    (out / label / "logs").mkdir()
    (out / label / "logs/1.log").write_text(LOG)
    return manifest


@pytest.fixture
def out(tmp_path):
    manifests = [
        cell(tmp_path, "net/ort", repairs=["opset: lowered opset 20 to 19"], seconds=4.2),
        cell(tmp_path, "net/exact", errors=[error(0)]),
        cell(tmp_path, "net/trt", status="unavailable", reason="No GPU."),
        cell(tmp_path, "net/qnn", status="built", reason="No device.", errors=[]),
        failure(tmp_path, f"{MARKUP}/ort"),
    ]
    return finish(tmp_path, manifests, skipped=["late/ort"])


def test_a_cell_tells_its_story_and_markup_stays_text(visit, out):
    page = visit(out)
    assert page.locator("#grid tbody th").all_inner_texts() == ["net", MARKUP, "late"]
    page.click("#grid button.failed")
    assert page.inner_text("#detail pre") == f"ERROR: no Grid {MARKUP}</script><!--<script>"
    assert f"it lacks {MARKUP}" in page.inner_text("#detail") and not page.locator("img").count()

    assert page.locator("#plot circle").count() == 2
    page.locator("#plot circle").first.click()
    detail = page.inner_text("#detail")
    for fact in ("net/ort: verified", "1 kB", "4.2 s", "1.0e-6\t1.0e-3", "lowered opset 20 to 19"):
        assert fact in detail


def large_run(out):
    chance = random.Random(0)

    def made(label, precision, usual):
        if chance.random() < 0.05:
            return failure(out, label)
        files = {"model.bin": bytes(int(10 ** chance.uniform(2, 5)))}
        return cell(
            out, label, files, precision=precision, errors=[error(usual * 10 ** chance.gauss(0, 0.4))]
        )

    kinds = [("fp32", 3e-7), ("fp16", 4e-4), ("int8", 2e-2)]
    labels = [(f"model-{row}/target-{column}", column) for row in range(100) for column in range(10)]
    return finish(out, [made(label, *kinds[column % 3]) for label, column in labels])


def test_a_thousand_cells_can_be_filtered_and_opened(visit, tmp_path):
    page = visit(large_run(tmp_path))
    assert page.locator("#grid button").count() == 1000
    failed = page.locator("#grid button.failed").count()
    page.select_option("#status", "failed")
    assert 0 < page.locator("#grid button").count() == failed
    page.select_option("#status", "")
    page.fill("#search", "model-99/")
    assert page.locator("#grid button").count() == 10
    page.locator("#grid button").last.press("Enter")
    assert page.inner_text("#detail h2").startswith("model-99/target-9")


def test_an_empty_shard_has_a_page_too(visit, tmp_path):
    assert visit(finish(tmp_path, [])).inner_text("#tally") == "No jobs"


def test_junit_counts_each_kind_of_ending(out):
    suite = ElementTree.parse(out / "junit.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["6", "2", "1", "1"]
    assert suite[4].get("classname") == MARKUP and MARKUP in suite[4].find("failure").text


def test_the_summary_is_added_to_githubs_and_renders_as_text(tmp_path, monkeypatch):
    from markdown_it import MarkdownIt

    (step := tmp_path / "step.md").write_text("earlier\n\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(step))
    finish(tmp_path, [cell(tmp_path, "net/ort"), failure(tmp_path, f"{MARKUP}/ort")])
    page = ElementTree.fromstring(f"<a>{MarkdownIt().enable('table').render(step.read_text())}</a>")
    assert [page[0].text, page[1].text] == ["earlier", "convert: 1 verified, 1 failed"]
    assert [row[0].text for row in page.find("table/tbody")] == [MARKUP, "net"]


@pytest.mark.parametrize("name", ["report.html", "junit.xml", "summary.md"])
def test_a_file_of_the_users_is_never_replaced_by_a_report(out, name):
    reports.prepare(out)
    (out / name).write_text("mine")
    with pytest.raises(UsageError, match=name):
        reports.prepare(out)
