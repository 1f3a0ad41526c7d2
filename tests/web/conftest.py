import shutil
import uuid

import pytest
from playwright.sync_api import sync_playwright

from dispatcher import Client
from dispatcher.git.program import Git
from dispatcher.web.serving import READ_TIMEOUT, serving
from events import requests
from tests.web.history import History

FAILING = "collected 3 items\nE   assert 41 == 42\nFAILED test_total\n"


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running, so it must be gone before other modules' tests."""
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if (program := next(found, None)) is None:
        pytest.skip("there is no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A page on which any script error or breach of the security policy fails the test.

    Its reader is in a time zone that no test machine is likely to share.
    """
    faults = []
    viewport = {"width": 1280, "height": 900}
    with browser.new_context(viewport=viewport, timezone_id="Pacific/Chatham") as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line))
        yield page
    assert faults == []


@pytest.fixture
def queue_name():
    return uuid.uuid4().hex


@pytest.fixture
def site(real_queue, tmp_path, monkeypatch):
    """The address of a dashboard on `real_queue`, whose runs keep their logs in `tmp_path`."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    real_queue.shell.env["XDG_STATE_HOME"] = str(tmp_path / "state")
    with (
        Client(real_queue.url, real_queue.name, timeout=READ_TIMEOUT) as client,
        serving([client]) as served,
    ):
        yield served.url


@pytest.fixture
def commit(tmp_path, monkeypatch):
    """Makes a commit of these files, in a repository that is the dashboard's folder."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    git = Git(folder, "-c", "user.name=Test", "-c", "user.email=test@example.com")
    git("init", "--initial-branch=main")
    git("commit", "--allow-empty", "-m", "Start")

    def make(files, message="Work"):
        for name, content in files.items():
            (folder / name).write_bytes(content)
        git("add", "-A")
        git("commit", "-m", message)
        return git("rev-parse", "HEAD")

    make.git = git
    return make


@pytest.fixture
def long_site(redis_url, queue_name):
    """A dashboard on 2,100 tickets, t0 and on, that were done one a minute."""
    history = History().ship(2100)
    history.send(requests.Add("Still to do", id="last"))
    history.store(redis_url, queue_name)
    with Client(redis_url, queue_name) as client, serving([client]) as served:
        yield served.url


@pytest.fixture
def night(real_queue):
    """Warm and cold starts, each kind of setback, and something in every list."""
    queue = real_queue
    queue.set(max_attempts=1)
    queue.epic("api", children=["a1", "a2", "a3", "a4", "a5"])
    queue.epic("ui", children=["u1", "u2", "u3"])
    queue.add("u4", parent="ui", after=["u2"])
    queue.epic("old", children=["o1"])
    queue.operator.edit("old", status="closed")

    def work(ticket, by, minutes, **options):
        queue.claim(ticket, by, **options)
        queue.advance(minutes=minutes)
        return queue.client(by)

    work("a1", "ada/sub-1", 4).complete("a1", tokens_used=1000, cost_usd=1, context="fresh")
    work("a2", "ada/sub-2", 2).complete("a2", tokens_used=600, cost_usd=0.5, context="fork")
    work("u1", "bob", 1).release("u1")
    failure = {"reason": "FAILED test_total", "output": FAILING, "cost_usd": 0.25}
    work("u2", "bob", 1).release("u2", failed=True, **failure)
    work("u3", "cy", 2, lease=60)
    queue.claim("u1", "cy")
    work("a3", "ada/sub-3", 1).complete("a3")
    return queue
