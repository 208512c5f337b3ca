"""The page in headless Chromium, with a scripted model. Each test leaves a screenshot in its temporary folder."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect
from serving_support import SCALE_KERNEL, Served, open_browser
from tuning_support import HANG, SCALE

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"
TIME = re.compile(r"\d\s[nµm]?s")


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    expect.set_options(timeout=120_000)
    with open_browser() as browser:
        yield browser


@pytest.fixture
def page(browser, tmp_path):
    """Fails the test if a script does, if the browser blocks anything, or if the page asks another site."""
    faults = []
    with browser.new_context(viewport={"width": 1360, "height": 900}) as context:
        page = context.new_page()
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda entry: "Failed to load" in entry.text or faults.append(entry.text))
        page.on("request", lambda each: re.match(r"(blob:)?http://127\.0\.0\.1:", each.url) or faults.append(each))
        yield page
        page.screenshot(path=tmp_path / "page.png", full_page=True)
    assert faults == []


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def field(page, name):
    return page.locator(f"[name={name}]")


def card(page, name):
    return page.get_by_role("group", name=name, exact=True)


def run_on(page, device, rounds=None):
    field(page, "device").select_option(device)
    if rounds is not None:
        field(page, "rounds").fill(str(rounds))
    press(page, "Confirm and run")


def test_from_words_to_a_tuned_kernel(page, server, tmp_path):
    good = SCALE | {"op_type": "elementwise", "description": MARKUP, "missing": [{"field": "types", "assumed": MARKUP}]}
    flags = server.flags(HANG, json.dumps(good | {"compute": ["y[m,n] = z[m,n]"]}), json.dumps(good))
    prompt = f"scale a matrix by two {MARKUP}"
    with Served(*flags, history=tmp_path / "history") as served:
        page.goto(served.url)
        expect(page.locator("#machine")).to_contain_text("Model: small")
        press(page, "Find references")
        expect(page.locator("#ask-messages")).to_contain_text("the prompt is empty")

        field(page, "prompt").fill(prompt)
        press(page, "Find references")
        hits = page.locator(".hit")
        hits.first.locator("summary").click()
        expect(hits.first.locator("pre")).to_contain_text('"compute"')
        hits.nth(1).get_by_role("checkbox").uncheck()
        chosen = [hits.nth(place).locator("pre").text_content() for place in range(3)]

        press(page, "Generate from 2 references")
        expect(page.locator("#definition-messages")).to_contain_text("round 1 of 4")
        assert server.asked.wait(120)
        page.reload()
        press(page, "Cancel")
        expect(page.locator("#definition-messages")).to_have_text("Cancelled.")
        expect(field(page, "prompt")).to_have_value(prompt)

        press(page, "Generate from 2 references")
        findings = page.locator("#findings")
        expect(findings).to_contain_text(f"The request gives no types; the model chose: {MARKUP}")
        expect(findings).to_contain_text("Round 1:")
        expect(findings).to_contain_text("Worked example")
        assert [text.strip() in server.requests[1].last for text in chosen] == [True, False, True]
        assert page.locator("main img, main script").count() == 0

        edited = field(page, "definition").input_value().replace("2 * x", "5 * x")
        field(page, "definition").fill(edited)
        expect(findings).to_be_empty()
        run_on(page, "cpu", rounds=1)
        expect(card(page, "Correctness")).to_contain_text("All 32,768 elements match")
        expect(page.locator("#state")).to_have_text("done")
        expect(card(page, "Kernel")).to_contain_text(TIME)
        expect(card(page, "CUDA baseline")).to_contain_text("Not measured")
        expect(card(page, "Speedup")).to_contain_text("Over plain loops, on the CPU")
        assert page.locator("#curve circle").count() > 1
        expect(page.locator("#roofline svg")).to_contain_text("KGen")

        for tab, text in ("KGen", "5.0"), ("Linalg", "linalg."), ("Tile", "tile."), ("PTX", ".target sm_90a"):
            page.get_by_role("tab", name=tab, exact=True).click()
            expect(page.locator("#stage")).to_contain_text(text)
        expect(page.locator("#stage-hint")).to_contain_text("it has not been run")
        for button, name, text in ("Definition", "scale.json", edited), ("PTX", "scale.ptx", ".entry"):
            with page.expect_download() as download:
                page.locator("#downloads").get_by_role("button", name=button).click()
            assert download.value.suggested_filename == name and text in download.value.path().read_text()

        # The tuner's lines draw the same curve while it is still running.
        script = """async (run) => {
          const { getTrials } = await import("./figures.js");
          return [{ ...run, tuning: null }, run].map((each) => getTrials(each).map((trial) => trial.seconds));
        }"""
        live, final = page.evaluate(script, served.ask(f"jobs/{served.ask('runs')[0]['id']}"))
        assert len(live) >= len(final) and live[0] == pytest.approx(final[0], rel=0.01)

    press(page, "Check")
    expect(page.locator("#definition-messages")).to_contain_text("kgen-serve does not answer")
    with Served(history=tmp_path / "history", port=served.port) as served:
        page.goto(served.url)
        expect(field(page, "definition")).to_have_value(edited)
        expect(page.locator("#history")).to_contain_text("scale")
        expect(card(page, "Correctness")).to_contain_text("Right")


def test_with_no_model(page):
    mine = json.dumps(SCALE | {"compute": [f"y[m,n] = {MARKUP}"]})
    with Served() as served:
        page.goto(served.url)
        expect(page.locator("#machine")).to_contain_text("No model")
        field(page, "definition").fill(mine)
        press(page, "Check")
        expect(page.locator("#definition-messages")).to_contain_text(MARKUP)

        field(page, "prompt").fill("softmax")
        press(page, "Find references")
        expect(page.locator("#references-hint")).to_contain_text("There is no model")
        press(page, "Use")
        expect(page.locator("#origin")).to_contain_text("not fitted to your words")
        expect(page.locator("#findings")).to_contain_text("Worked example")
        softmax = field(page, "definition").input_value()
        press(page, "Bring back")
        expect(field(page, "definition")).to_have_value(mine)

        field(page, "definition").fill(softmax)
        run_on(page, "emulator")
        expect(card(page, "Correctness")).to_contain_text("Checking")
        press(page, "Cancel")
        expect(page.locator("#state")).to_have_text("cancelled")
        expect(card(page, "Correctness")).to_contain_text("Not measured")

        field(page, "definition").fill(softmax.replace("1024", "4").replace("4096", "64"))
        run_on(page, "emulator")
        expect(page.locator("#state")).to_have_text("done")
        expect(card(page, "Correctness")).to_contain_text("Right")
        expect(card(page, "Speedup")).to_contain_text("The emulator has no times")
        expect(page.locator("#history li")).to_have_count(2)


def test_from_cuda(page):
    with Served() as served:
        page.goto(served.url)
        expect(page.locator("#machine")).to_contain_text("No model")
        page.get_by_text("As CUDA").click()
        unparsable = SCALE_KERNEL.replace("threadIdx.x;", "threadIdx.x")
        field(page, "cuda").fill(unparsable)
        press(page, "Lift")
        expect(page.locator("#ask-messages")).to_contain_text(re.compile(r"kernel\.cu:2:\d+: .*expected ';'"))
        page.reload()
        expect(field(page, "cuda")).to_have_value(unparsable)

        field(page, "cuda").fill(SCALE_KERNEL)
        page.get_by_text("Sizes and launch").click()
        field(page, "axes").fill("n = 4096")
        press(page, "Lift")
        expect(page.locator("#origin")).to_have_text("Lifted from your kernel")
        run_on(page, "cpu", rounds=0)
        expect(card(page, "Correctness")).to_contain_text("It agrees with your kernel")
        expect(card(page, "CUDA baseline")).to_contain_text("Your kernel, as host C++")
        expect(card(page, "Speedup")).to_contain_text("which says nothing about a GPU")
        expect(card(page, "Kernel")).to_contain_text("by the heuristic's schedule")

        field(page, "definition").fill(field(page, "definition").input_value().replace("3.0", "4.0"))
        run_on(page, "cpu")
        expect(page.locator("#state")).to_have_text("failed")
        expect(card(page, "Correctness")).to_contain_text("not shown that it agrees with your kernel")

        page.get_by_text("Tune the source as it is").click()
        press(page, "Tune as source")
        expect(card(page, "Kernel")).to_contain_text("Your source, on CPU")
        expect(page.locator("#stage")).to_contain_text("__global__ void triple")
