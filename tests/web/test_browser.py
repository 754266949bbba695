"""The pages in Chromium, as an analyst uses them."""

import csv
import re
import shutil

import pytest
from api_rig import client_of, configured, corrections, ok, texts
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
    expect(page.locator("#last")).to_have_text("Undone.")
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
    click(page, "Upload", "button")
    click(page, "Filter", "button")
    click(page, "See the posts")
    expect(page.locator(".posts > li")).to_have_count(2)
    page.keyboard.press("j")
    page.keyboard.press("y")
    expect(page.locator(".posts > li").first).to_contain_text("by your label")
    page.get_by_text("Export", exact=True).click()
    expect(page.get_by_text("JSON Lines")).to_be_in_viewport(ratio=1)
    with page.expect_download() as download:
        page.get_by_text("JSON Lines").click()
    assert [each["related"] for each in read_lines(download.value.path().read_text())] == [True, True]

    for path in (
        "",
        "review",
        "posts",
        "profile",
        "company",
        "upload",
        "query",
        "report",
        "report/file?company=jaguar",
    ):
        page.goto(f"{daemon.url}/{path}")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
    page.goto(f"{daemon.url}/review?company=jaguar")
    expect(page.get_by_text(re.compile(r"0 of 20 labels · \d+% accurate"))).to_be_in_viewport(ratio=1)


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


@pytest.fixture
def daemon(start, tmp_path):
    """With a dozen posts to review."""
    daemon = start("run", configured(tmp_path))
    with client_of(daemon) as api:
        ok(api.post("/api/posts", json=[{"text": f"Apple news, item w{n}"} for n in range(12)]))
    return daemon


def labelled(daemon):
    with client_of(daemon) as api:
        return texts(api, only="labelled")


def downloaded(page, name, role="link"):
    with page.expect_download() as download:
        page.get_by_role(role, name=name).dblclick()
    return download.value.path().read_text("utf-8-sig")


def test_a_week_of_uploading_correcting_and_reporting(page, start, tmp_path):
    daemon = start("run", config := configured(tmp_path))
    said = [
        "Apple iPhone is out now",
        "warm apple strudel for tea",
        "cold apple strudel is best",
        "AAPL up by a lot",
        "AAPL down by a bit",
    ]
    rows = [f"{n},2026-12-1{n},{text},a note of some length {n}\n" for n, text in enumerate(said)]
    (export := tmp_path / "week.csv").write_text("Nr,When,Spoken,Remark\n" + "".join(rows))

    def send(path):
        page.goto(f"{daemon.url}/upload")
        page.get_by_label("File").set_input_files(path)
        page.get_by_role("button", name="Upload").dblclick()

    send(export)
    expect(page.get_by_role("alert")).to_contain_text("choose it below")
    expect(page.get_by_role("cell", name="AAPL up")).to_be_visible()
    page.locator("[name=text]").select_option("Spoken")
    page.locator("[name=created_at]").select_option("When")
    page.get_by_role("button", name="Filter").dblclick()
    expect(page.get_by_text("2 of them say")).to_contain_text("AAPL")
    sheet = list(csv.reader(downloaded(page, "Download your sheet").splitlines()))
    assert [row[:4] for row in sheet] == list(csv.reader(export.read_text().splitlines()))

    sheet[2][sheet[0].index("label")] = "no"
    with (corrected := tmp_path / "corrected.csv").open("w", newline="") as file:
        csv.writer(file).writerows(sheet)
    send(corrected)
    click(page, "Filter", "button")
    expect(page.get_by_text("labels learned")).to_be_visible()
    assert labelled(daemon) == [said[1]]
    page.once("dialog", lambda dialog: dialog.accept())
    click(page, "Remove", "button")
    expect(page.locator("#uploads li")).to_have_count(1)

    assert daemon.stop() == 0
    daemon = start("run", config)
    page.goto(f"{daemon.url}/upload")
    sheet = csv.DictReader(downloaded(page, "Download").splitlines())
    assert [row["related"] for row in sheet] == ["TRUE", "FALSE", "FALSE", "", ""]

    page.goto(f"{daemon.url}/report?company=apple&utm_source=mail")
    page.get_by_label("First day").fill("2026-12-10")
    page.get_by_label("Last day").fill("2026-12-16")
    assert said[0] in downloaded(page, "Download it", "button")
    click(page, "Show the report", "button")
    expect(page.locator("dl")).to_contain_text(re.compile(r"Mentions\s*1.*Noise removed\s*2", re.DOTALL))


def test_a_double_click_counts_once(page, daemon):
    page.goto(f"{daemon.url}/review?company=apple")
    page.get_by_role("button", name="Yes").dblclick()
    wait_for(lambda: labelled(daemon))
    expect(page.locator("#count")).to_have_text("1")
    page.goto(f"{daemon.url}/posts?only=labelled")
    page.get_by_role("button", name="Related", exact=True).dblclick(delay=150)
    expect(page.locator(".posts > li")).to_contain_text("likely related")
    assert labelled(daemon) == []
    page.goto(f"{daemon.url}/company")
    page.get_by_label("Name", exact=True).fill("Puma")
    page.get_by_role("button", name="Add company").dblclick()
    expect(page.get_by_role("heading", name="Puma")).to_be_visible()


def test_a_sitting_outlasts_a_reload_and_undo_tells_the_truth(page, daemon):
    page.goto(f"{daemon.url}/review?company=apple")
    first = (question := page.locator(".question:visible .post")).text_content()
    page.keyboard.press("n")
    expect(page.locator("#standing")).to_be_visible()
    page.wait_for_function("() => sessionStorage.getItem('sitting apple') !== '[]'")
    page.reload()
    expect(page.locator("#count")).to_have_text("1")
    page.context.set_offline(True)
    page.keyboard.press("u")
    expect(page.locator("#last")).to_have_text("Not undone.")
    assert labelled(daemon) == [first]
    page.context.set_offline(False)
    page.keyboard.press("u")
    expect(question).to_have_text(first)
    assert labelled(daemon) == []


def test_two_reviewers_get_different_questions_and_undo_only_their_own_labels(page, browser, daemon):
    with browser.new_context() as context:
        pages = page, context.new_page()
        for each in pages:
            each.goto(f"{daemon.url}/review?company=apple")
        ours, theirs = (each.locator(".question .post").all_text_contents() for each in pages)
        assert len({*ours, *theirs}) == 10
        page.keyboard.press("y")
        wait_for(lambda: labelled(daemon))
        pages[1].goto(f"{daemon.url}/posts?only=labelled")
        pages[1].get_by_role("button", name="Unrelated").click()
        expect(pages[1].locator(".posts > li")).to_contain_text("Rejected")
    page.keyboard.press("u")
    expect(page.locator("#last")).to_contain_text("Someone else’s label")
    assert labelled(daemon) == ours[:1]


def test_typing_in_the_company_menu_searches_it_and_keeps_the_search_of_posts(page, daemon):
    for path in ("review?company=apple", 'posts?company=apple&search="news, item"'):
        page.goto(f"{daemon.url}/{path}")
        expect(page.locator(".post").first).to_contain_text("Apple news")
        page.get_by_title("Choose a company").click()
        expect(page.get_by_label("Find a company")).to_be_focused()
        page.keyboard.type("nge\n")
        expect(page.get_by_role("heading", level=1)).to_contain_text("Orange")
    expect(page.get_by_label("Search posts")).to_have_value('"news, item"')
    assert labelled(daemon) == []


def test_a_word_on_both_sides_is_refused_in_the_pages_own_words(page, daemon):
    page.goto(f"{daemon.url}/signin")
    page.goto(f"{daemon.url}/company?company=apple")
    page.get_by_label("Keywords for").fill("Cider")
    page.get_by_label("Keywords against").fill("cider")
    click(page, "Save", "button")
    expect(page.get_by_role("alert")).to_contain_text("in both “Keywords for” and “Keywords against”")
