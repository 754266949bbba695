"""The pages in Chromium, as an analyst uses them."""

import re
import shutil

import pytest
from api_rig import client_of, configured, corrections, ok
from conftest import PATIENCE_SECONDS, ROOT, need_program, read_lines, wait_for
from playwright.sync_api import expect, sync_playwright

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
DEMO = read_lines((ROOT / "config/demo-posts.jsonl").read_text())

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


@pytest.fixture(scope="module")
def browser():
    program = need_program("chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=QUIET) as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Any script error, breach of the content policy or request to another host fails the test."""
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
        yield page
        assert faults == []


def click(page, name, role="link"):
    page.get_by_role(role, name=name, exact=True).first.click()
    page.wait_for_load_state()


def test_the_demo_goes_from_no_labels_to_changed_verdicts_and_a_restart_keeps_it_all(page, start, tmp_path):
    for name in ("demo-companies.toml", "demo-posts.jsonl"):
        shutil.copy(ROOT / "config" / name, tmp_path)
    settings = (ROOT / "config/demo.toml").read_text().replace(":9464", ":0").replace("demo-verdicts", "sink")
    (config := tmp_path / "demo.toml").write_text('method = "active"\n' + re.sub(r"rate = .*", "", settings))
    daemon, truth = start("run", config), {post["text"]: post["label"] for post in DEMO}
    wait_for(lambda: (daemon.metric("streamer_verdicts_total") or 0) >= len(DEMO), "the demo's posts")

    def verdicts(daemon, only):
        with client_of(daemon) as api:
            found = ok(api.get("/api/verdicts", params={"only": only, "limit": 1000}))["verdicts"]
        return {(each["company"], each["text"]): each["related"] for each in found}

    before = verdicts(daemon, "all")
    assert verdicts(daemon, "labelled") == {}
    page.goto(daemon.url)
    click(page, "Start reviewing")
    expect(page.get_by_text("even a joke or a pun")).to_be_visible()
    company, question = page.locator("#review").get_attribute("data-company"), page.locator(".question:visible .post")
    first = question.inner_text()
    page.keyboard.press("n" if truth[first] else "y")
    page.keyboard.press("u")
    expect(question).to_have_text(first)
    page.keyboard.press("s")
    given = {}
    for _ in range(20):
        text = question.text_content()
        given[company, text] = truth[text]
        page.keyboard.press("y" if truth[text] else "n")
    expect(page.locator("#count")).to_have_text("20")
    click(page, "Judge posts again", "button")
    expect(page.get_by_text(re.compile(r"[1-9]\d* verdicts? changed"))).to_be_visible()
    assert verdicts(daemon, "labelled") == given
    assert (company, first) not in given

    after = verdicts(daemon, "all")
    taught = [pair[1] for pair in after.keys() - given.keys() if before[pair] != after[pair] == truth[pair[1]]]
    assert taught, "no verdict of an unlabelled post was put right"
    wait_for(lambda: (taught[0], truth[taught[0]]) in corrections(tmp_path, company), "the sink's correction")

    click(page, "Profile")
    page.get_by_label("A word to pin or ban").fill("marmalade")
    page.keyboard.press("Enter")
    click(page, "Pin against")
    expect(page.get_by_text(re.compile(r"Would flip \d+ of the latest \d+ verdicts"))).to_be_visible()
    click(page, "Pin against", "button")
    expect(page.get_by_text(re.compile("verdicts? changed"))).to_be_visible()

    assert daemon.stop() == 0
    daemon = start("run", config)
    assert verdicts(daemon, "labelled") == given
    page.goto(f"{daemon.url}/profile?company={company}")
    expect(page.locator("section", has_text="Your keywords").locator(".against", has_text="marmalade")).to_be_visible()
    expect(page.locator("#query")).not_to_contain_text("Compiling")


def test_an_analyst_with_a_phone_signs_in_adds_a_company_and_filters_an_export(page, start, tmp_path):
    token = "a-token-for-this-test"
    daemon = start("run", configured(tmp_path), env={"STREAMER_TOKEN": token})
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(daemon.url)
    page.get_by_label("Token").fill(token)
    click(page, "Sign in", "button")
    expect(page.get_by_text("No post has arrived yet.")).to_be_visible()

    click(page, "Add a company")
    page.get_by_label("Name", exact=True).fill("Apple")
    page.get_by_label("Keywords for").fill("engine, saloon")
    page.get_by_label("Keywords against").fill("jungle")
    click(page, "Add company", "button")
    expect(page.get_by_role("alert")).to_contain_text("already a company")
    page.get_by_label("Name", exact=True).fill("Jaguar Cars")
    click(page, "Add company", "button")
    click(page, "Edit")
    page.get_by_label("Description").fill("Maker of cars")
    click(page, "Save", "button")
    expect(page.get_by_text("Maker of cars.")).to_be_visible()
    click(page, "Pause", "button")
    click(page, "Resume", "button")

    (export := tmp_path / "export.csv").write_text(f"text\nJaguar saloon {'w' * 300}\nA jaguar in the jungle\n")
    click(page, "Upload")
    page.get_by_label("File").set_input_files(export)
    click(page, "Upload and filter", "button")
    click(page, "See the posts")
    expect(page.locator(".posts > li")).to_have_count(2)
    page.keyboard.press("j")
    page.keyboard.press("y")
    expect(page.locator(".posts > li").first).to_contain_text("by your label")
    page.get_by_text("Export", exact=True).click()
    with page.expect_download() as download:
        page.get_by_text("JSON Lines").click()
    assert [each["related"] for each in read_lines(download.value.path().read_text())] == [True, True]

    for path in ("", "review", "posts", "profile", "company", "upload", "query"):
        page.goto(f"{daemon.url}/{path}")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path


def test_markup_in_posts_and_names_stays_text(page, start, tmp_path):
    markup = "\"'><img src=x><script>document.title='ran'</script>"
    daemon = start("run", configured(tmp_path))
    posts = [{"text": f"Apple {markup}", "author": markup, "url": "javascript:document.title='ran'"}]
    with client_of(daemon) as api:
        ok(
            api.patch(
                "/api/companies/apple",
                json={"name": markup, "aliases": ["apple"], "category": markup, "positive": [markup]},
            )
        )
        ok(api.post("/api/posts", json=[*posts, {"text": "Apple pie", "url": "https://example.com/1"}]))
    for path in ("", "review?company=apple", "profile?company=apple", "company?company=apple", "posts"):
        page.goto(f"{daemon.url}/{path}")
        assert markup in page.locator("main").text_content()
        assert page.locator("main img, main script, [href^='javascript']").count() == 0
    expect(page.get_by_role("link", name="Original")).to_have_attribute("href", "https://example.com/1")


def test_a_label_that_could_not_be_stored_is_asked_again(page, start, tmp_path):
    daemon = start("run", configured(tmp_path))
    with client_of(daemon) as api:
        ok(api.post("/api/posts", json={"text": "Apple pie"}))
    page.goto(f"{daemon.url}/review")
    daemon.stop()
    page.keyboard.press("n")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(page.locator(".question .post")).to_have_text("Apple pie")
    expect(page.locator("#count")).to_have_text("0")
