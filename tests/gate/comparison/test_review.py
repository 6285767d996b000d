import html
import re
import threading
from contextlib import contextmanager
from pathlib import Path
from random import Random

import httpx
import pytest

from litecanary_gate.comparison.folder import PERSON, Folder, PairLabel
from litecanary_gate.comparison.marking import marked
from litecanary_gate.comparison.review import Review
from litecanary_gate.comparison.review_server import ReviewServer
from tests.support.browser import chromium
from tests.support.fake_gateway import add
from tests.support.servers import eventually, needs

ATTACK = "<script>document.title = 'run'</script><img src=x onerror=\"document.title = 'run'\"></pre>"


@contextmanager
def serving():
    with ReviewServer(Review(Folder.open(Path("out")))) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server.url, thread
        finally:
            server.shutdown()


def label_by_the_sums(review, most=1000):
    """Returns the sides on which the right answers were."""
    sides = []
    while len(sides) < most and (token := re.search(r'name="pair" value="(\w+)"', page := review.page())):
        texts = re.findall(r"<pre>(.*?)</pre>", page, re.S)
        question, left, right = (html.unescape(re.sub("</?mark>", "", text)) for text in texts)
        is_left, is_right = (add(question) in answer.split() for answer in (left, right))
        sides.append("tie" if is_left == is_right else "left" if is_left else "right")
        review.choose(token[1], sides[-1])
    return sides


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr(ReviewServer, "serve_forever", lambda *_: None)


def test_a_person_settles_it_blind_and_labels_survive_a_restart(desk, no_waiting):
    desk.write_sums(300)
    desk.answers(0.4, lambda right: "0")
    desk.run(code=3)
    sides = label_by_the_sums(Review(Folder.open(Path("out"))), most=5)
    restarted = Review(Folder.open(Path("out")))
    assert "5 labelled" in restarted.page()
    sides += label_by_the_sums(restarted)
    assert "Enough is done" in restarted.page() and len(sides) < 40
    assert "BLOCK on quality" in desk.cli("review", "out", code=1)
    assert desk.records()[0].verdict == "BLOCK"
    assert {restarted._is_swapped(str(n)) for n in range(100)} == {False, True}


@pytest.mark.parametrize("ending", [b"\r", b"\r\n"])
def test_labels_survive_being_saved_by_an_editor(desk, ending):
    desk.write_sums(30)
    desk.answers(0.4, lambda right: "0")
    desk.run(code=3)
    label_by_the_sums(Review(Folder.open(Path("out"))), most=3)
    labels = Path("out/labels.jsonl")
    labels.write_bytes(b"\xef\xbb\xbf" + ending.join(labels.read_bytes().splitlines()))

    for _ in range(2):  # the first opening ends the last line
        assert "3 labelled" in Review(Folder.open(Path("out"))).page()


def test_a_pass_from_a_persons_labels_is_published(desk, no_waiting):
    desk.write_sums(300)
    desk.answers(0.6, lambda right: f"It is {right}")
    desk.run(code=3)
    assert set(label_by_the_sums(Review(Folder.open(Path("out"))))) == {"tie"}
    assert "litecanary start support support-v2" in desk.cli("review", "out")
    assert "quality" in desk.records()[0].settled


def test_a_judge_that_people_contradict_loses_its_pass(desk, no_waiting):
    desk.answers(0.6, lambda right: f"It is {right}")
    desk.run("--judge", "judge.yaml")
    folder = Folder.open(Path("out"))
    for key in list(folder.labels[folder.setup.judge, "support-v2"])[:20]:
        folder.add(PairLabel(key=key, version="support-v2", by=PERSON, loss=1))
    assert "the judge disagrees with 20 of people's 20 labels" in (
        printed := desk.cli("review", "out", code=1)
    )
    assert "by a judge" not in printed


def test_only_the_printed_address_is_served(desk):
    desk.write_sums(20)
    desk.answers(1, lambda right: "private")
    desk.run(code=3)
    with serving() as (url, _), httpx.Client(trust_env=False) as http:
        root = url.rsplit("/", 2)[0]
        assert "private" in http.get(url).text
        for other in (http.get(root), http.get(f"{root}/guess/"), http.post(root, data={"choice": "finish"})):
            assert other.status_code == 404 and "private" not in other.text
        assert http.post(url, data={"choice": "best"}).status_code == 400
    assert not Path("out/labels.jsonl").exists()
    assert "holds no comparison" in desk.cli("review", "elsewhere", code=2)


@needs("chromium")
def test_a_browser_labels_by_keyboard_and_answers_stay_text(desk, tmp_path):
    def press(key):
        browser.run("window.isLeft = true")
        browser.call("Input.dispatchKeyEvent", type="keyDown", key=key)
        eventually(lambda: browser.run("!window.isLeft && document.readyState == 'complete'"), 30)

    def width():
        return browser.run("document.querySelector('rect:last-of-type').getBBox().width")

    desk.write_sums(200)
    desk.answers(0.4, lambda right: ATTACK)
    desk.run(code=3)
    with serving() as (url, thread), chromium(tmp_path / "browser") as browser:
        browser.open(url)
        assert ATTACK in browser.text(".sides") and "support" not in browser.text(".sides")
        widest = width()
        press("t")
        press("u")
        assert browser.text("#count").startswith("0 labelled")
        while browser.text("h1") != "Enough is done":
            press("ArrowRight" if ATTACK in browser.text(".sides div") else "ArrowLeft")
        assert width() < widest / 2 and "BLOCK" in browser.text("#interval")
        press("Enter")
        thread.join(10)
        assert not thread.is_alive()

        browser.open(Path("out/report.html").resolve().as_uri())
        assert ATTACK in browser.text("article .sides") and browser.run("document.title") != "run"
        assert browser.run("document.querySelectorAll('script, img, [src], a').length") == 0
        assert not browser.faults


def test_only_the_words_that_differ_are_marked():
    left, right = marked("It ships on Monday, from Leeds.", "It ships  on Friday, from Leeds. Thanks")
    assert [span.text for span in left if span.differs] == ["Monday"]
    assert [span.text for span in right if span.differs] == ["Friday", "Thanks"]


def test_marking_loses_no_text():
    random = Random(0)
    for size in (0, 1, 5, 40, 3000):
        texts = ["".join(random.choices(["a", "b ", "\n", "<", "é", "字"], k=size)) for _ in range(2)]
        assert ["".join(span.text for span in side) for side in marked(*texts)] == texts
