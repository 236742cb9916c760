"""The page, in headless Chromium. Dragging and touch are also tried in Playwright's browsers."""

import itertools
import re
import shutil
import sys
import threading
import types
from pathlib import Path

import pytest

from solitaire_agents import TrainOptions, evaluate, train
from solitaire_agents.cli import parse
from solitaire_agents.cli.play import gather
from solitaire_agents.search.solver import solve
from solitaire_agents.viewer.app import make_app
from solitaire_agents.viewer.serving import address_of, open_server
from solitaire_envs import Game
from solitaire_envs.drawing.cards import HEIGHT, INDEX_HEIGHT
from solitaire_envs.text.saved_games import read_games

playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
expect = playwright.expect

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
LAPTOP = {"viewport": {"width": 1280, "height": 660}}
PHONE = {"viewport": {"width": 390, "height": 720}, "has_touch": True}
PATIENCE_MS = 120_000  # An answer may have to wait for the solver to compile.
CORNER = {"x": 12, "y": 8}  # The part of a card that shows when it is covered.

OTHER_BROWSERS = [pytest.param(name, marks=pytest.mark.slow) for name in ("firefox", "webkit")]
in_each_browser = pytest.mark.parametrize("browser_name", ["chromium", *OTHER_BROWSERS])
on_a_phone = pytest.mark.parametrize("screen", [PHONE], ids=["phone"])
on_each_screen = pytest.mark.parametrize("screen", [LAPTOP, PHONE], ids=["laptop", "phone"])


@pytest.fixture(scope="module")
def launch():
    """Gives a browser by its name, or skips the test if that one is not installed."""
    expect.set_options(timeout=PATIENCE_MS)
    launched = {}

    def browser(name):
        kind, is_chromium = getattr(driver, name), name == "chromium"
        path = (is_chromium and CHROMIUM) or kind.executable_path
        if not Path(path).exists():
            pytest.skip(f"there is no {name}: run `playwright install {name}`")
        if name not in launched:
            flags = ["--disable-gpu", *OFFLINE] if is_chromium else []
            launched[name] = kind.launch(executable_path=path, args=flags)
        return launched[name]

    with playwright.sync_playwright() as driver:
        yield browser


@pytest.fixture
def browser_name():
    return "chromium"


@pytest.fixture
def screen():
    return LAPTOP


@pytest.fixture
def open_page(launch, browser_name, screen):
    """Opens `solitaire-rl play`. The page must raise no error, and load nothing from elsewhere."""
    is_mobile = screen is PHONE and browser_name != "firefox"  # Firefox has no such mode.
    page = launch(browser_name).new_page(**screen, is_mobile=is_mobile)
    page.set_default_timeout(PATIENCE_MS)
    servers, errors, requests = [], [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))

    def open_with(*flags):
        """A second call is `play` started again on the same port, behind the open page."""
        library = gather(parse(["play", *map(str, flags)]))
        if servers:
            servers[0].app = make_app(library)
            return page
        servers.append(open_server(library))
        threading.Thread(target=servers[0].serve_forever, daemon=True).start()
        page.goto(address_of(servers[0]))
        expect(page.locator("#counter")).to_contain_text("0 of")
        return page

    yield open_with
    page.close()
    assert not errors
    assert all(url.startswith(address_of(servers[0])) for url in requests)
    servers[0].shutdown()


def pile(page, number):
    return page.locator(".pile").nth(number - 1)


def expect_moves_made(page, count):
    expect(page.locator("#counter")).to_have_text(re.compile(f"^{count} of"))


def hold_back(page, route):
    """Delays the requests to a route. The function that it returns lets the next one through."""
    held = []
    page.route(f"**/api/{route}", lambda request: held.append(request))

    def release():
        while not held:
            page.evaluate("0")  # Playwright runs its handlers only inside its own calls.
        held.pop(0).continue_()

    return release


def stop_the_clock(page):
    """The page's timers then run only inside `page.clock.run_for`."""
    page.clock.install(time=0)
    page.clock.pause_at(PATIENCE_MS)


def bodies_sent_to(page, route):
    """A list that grows as the page makes requests."""
    bodies = []
    page.on("request", lambda it: it.url.endswith(route) and bodies.append(it.post_data_json))
    return bodies


def type_move(page, move):
    page.fill("#typed", move)
    page.press("#typed", "Enter")
    expect(page.locator("#typed")).to_have_value("")


@pytest.fixture
def two_players(without_charts):
    """Mount Olympus's deal 3, which `random` loses."""
    evaluate("mount_olympus", ["random", "heuristic"], 3, out="two", progress=False)
    return "two"


@in_each_browser
def test_a_game_is_won_by_mouse_keyboard_and_agent(open_page, endgame_file):
    page = open_page("--position", endgame_file)
    pile(page, 1).locator(".card").last.click()
    expect(page.locator(".target")).to_have_count(2)
    expect(page.locator("#foundations .target")).to_have_attribute("alt", "9S")
    pile(page, 2).locator(".target").click()
    expect(pile(page, 2)).to_have_accessible_name("Pile 2: KS JS")

    pile(page, 2).locator(".card").last.drag_to(page.locator("#foundations"))
    expect_moves_made(page, 2)
    pile(page, 9).locator(".card").last.dblclick()
    expect_moves_made(page, 3)

    page.keyboard.press("d")
    expect(pile(page, 1)).to_have_accessible_name("Pile 1: JS KS")
    page.keyboard.press("u")
    expect(pile(page, 1)).to_have_accessible_name("Pile 1: JS")
    for key in ("ArrowRight", "Enter", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(pile(page, 2)).to_have_accessible_name("Pile 2: KS JS")
    page.keyboard.press("f")
    expect_moves_made(page, 5)

    page.fill("#typed", "1>2")
    page.keyboard.press("Enter")
    expect(page.locator("#error")).to_contain_text("KS can only go up")
    expect(page.locator("#typed")).to_have_value("1>2")
    page.keyboard.press("Escape")
    expect(page.locator("#typed")).not_to_be_focused()
    page.click("#solve")
    expect(page.locator("#verdict")).to_contain_text("Yes, in 9 moves")

    page.select_option("#agent", "heuristic")
    page.click("#play-on")
    expect(page.locator("#victory")).to_be_visible()
    expect(page.locator("#status")).to_have_text("Mount Olympus: won")


def test_a_game_is_picked_and_a_network_gives_its_view(open_page):
    page = open_page("--game", "castle_mount")
    expect(page.locator("#piles .card")).to_have_count(144)
    page.select_option("#game", "mount_olympus")
    page.get_by_label("open spaces").check()
    page.fill("#deal", str(10**20 - 1))
    page.keyboard.press("Enter")
    game = Game("mount_olympus", 10**20 - 1)
    expect(pile(page, 9)).to_have_accessible_name(f"Pile 9: {game.tableau[8][0]}")
    expect(page.get_by_label("open spaces")).to_be_checked()
    expect(page.locator("#sees-stock")).to_be_visible()

    page.keyboard.press("h")
    expect(page.locator("#advice")).to_contain_text("pretrained would play")
    expect(page.locator("#value")).to_contain_text("Its value here")
    expect(page.locator("#chances progress")).to_have_count(len(game.legal_moves()))
    expect(page.locator(".hinted-target")).to_have_count(1)


@pytest.mark.slow
def test_a_hint_says_what_other_game_its_agent_was_trained_on(open_page):
    page = open_page("--game", "castle_mount_tiny")
    page.click("#hint")
    expect(page.locator("#advice")).to_contain_text("pretrained, trained on castle_mount, would")


def test_the_losing_move_of_a_saved_game_is_found(open_page, thrown_game_file):
    page = open_page("--saved", thrown_game_file)
    expect(page.get_by_label("Played by").locator("option")).to_have_text("<b>rash</b>")
    expect(page.locator("#whose")).to_contain_text("<b>rash</b>: lost")
    expect(page.locator("#saved-games")).to_contain_text("position: lost")
    page.click("#redo")
    page.keyboard.press("r")
    expect(pile(page, 1)).to_have_accessible_name("Pile 1: JS JS KS")
    page.click("#turning-point")
    expect(page.locator("#finding")).to_have_text("Move 2 (deal) lost the game.")
    expect(page.locator("#counter")).to_have_text("1 of 4, next deal")
    expect(page.locator("#stock .losing-target")).to_have_count(1)
    page.click("#redo")
    expect_moves_made(page, 2)
    page.select_option("#agent", "random")
    page.reload()
    expect_moves_made(page, 2)
    expect(page.locator("#agent")).to_have_value("random")
    expect(page.locator("#finding")).to_have_text("Move 2 (deal) lost the game.")
    expect(page.locator("#losing-moves")).to_be_visible()
    page.click("#show-finding")
    expect_moves_made(page, 1)

    page.keyboard.type("r" * 6)  # Faster than the server, and past the end.
    expect_moves_made(page, 4)
    expect(page.locator("#timeline")).to_have_value("4")


def test_an_answer_shows_on_its_own_line_of_play_and_on_no_other(open_page, thrown_game_file):
    page = open_page("--saved", thrown_game_file)
    finding, verdict = page.locator("#finding"), page.locator("#verdict")
    page.click("#turning-point")
    expect_moves_made(page, 1)

    page.fill("#typed", "1>2")
    page.keyboard.press("Enter")
    expect(finding).to_be_empty()
    page.click("#turning-point")
    expect(finding).to_have_text("The game was winnable to the end.")
    page.click("#stock")
    expect_moves_made(page, 3)
    page.click("#solve")
    expect(verdict).to_contain_text("Yes")
    expect(finding).to_be_empty()

    page.click("#back-to-saved")
    expect(finding).to_have_text("Move 2 (deal) lost the game.")
    expect(verdict).to_be_empty()
    page.click("#any-deal")
    expect(finding).to_be_empty()
    page.press("#saved-deal", "Enter")
    expect(finding).to_have_text("Move 2 (deal) lost the game.")


def test_a_restart_keeps_moves_and_answers_only_for_the_same_games(open_page, endgame):
    table = Path("table.txt")
    table.write_text(endgame.to_text())
    page = open_page("--position", table)
    page.keyboard.press("d")
    expect_moves_made(page, 1)
    page.click("#solve")
    expect(page.locator("#verdict")).to_contain_text("No")
    open_page("--position", table, "--seconds", 9).reload()
    expect(page.locator("#verdict")).to_contain_text("No")

    endgame.play("9>f")
    table.write_text(endgame.to_text())
    open_page("--position", table).click("#undo")
    expect(page.locator("#error")).to_contain_text("reload the page")
    page.reload()
    expect(page.locator("#counter")).to_have_text("0 of 0")
    expect(page.locator("#verdict")).to_be_empty()


def test_an_answer_that_arrives_changes_only_its_own_panel(open_page, thrown_game_file):
    page = open_page("--saved", thrown_game_file)
    release_finding = hold_back(page, "turning-point")
    page.click("#turning-point")
    pile(page, 1).locator(".card").last.click()
    release_finding()
    expect(page.locator("#show-finding")).to_be_visible()

    page.select_option("#agent", "heuristic")
    page.click("#hint")
    expect(page.locator(".hinted")).to_have_count(1)
    page.click("#solve")
    expect(page.locator(".winning")).to_have_count(1)
    expect(page.locator("#advice")).to_contain_text("heuristic would play")
    expect(page.locator(".hinted")).to_have_count(1)
    expect(page.locator(".held")).to_have_count(1)
    expect_moves_made(page, 0)

    release_advice = hold_back(page, "advice")
    page.click("#play-on")
    page.click("#turning-point")
    release_finding()
    expect(page.locator("#turning-point")).to_be_enabled()
    release_advice()
    expect(page.locator("#counter")).to_have_text("1 of 1")


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ({"lastWinnable": 0, "firstLost": 3}, "One of moves 1 to 3 lost the game. Press again"),
        ({"lastWinnable": None, "firstLost": 0}, "could not be won from the start"),
        ({"lastWinnable": None, "firstLost": 2}, "lost by move 2, and perhaps from the start"),
    ],
)
def test_the_finder_claims_no_more_than_was_proved(open_page, thrown_game_file, answer, words):
    page = open_page("--saved", thrown_game_file)
    page.route("**/api/turning-point", lambda route: route.fulfill(json=answer))
    page.click("#turning-point")
    expect(page.locator("#finding")).to_contain_text(words)
    expect(page.locator(".losing, .losing-target, .hinted")).to_have_count(0)


def test_a_report_leads_to_a_game_and_a_person_keeps_their_place(open_page, command):
    for agent in ("random", "heuristic"):
        command(f"evaluate --agents {agent} --deals 1-6 --out {agent}")
    command("compare random heuristic --out both")
    page = open_page("--saved", "both", "--deal", 3)
    expect(page.locator("#deal")).to_have_value("3")
    expect(page.locator("#whose")).to_contain_text("The saved game of random")

    page.click("#report")
    link = page.locator("details a").first
    deal = link.inner_text()
    link.click()
    expect(page.locator("#whose")).to_have_text("The saved game of heuristic: won")
    page.select_option("#player", "random")
    expect(page.locator("#whose")).to_contain_text("The saved game of random")
    expect(page.locator("#deal")).to_have_value(deal)

    page.focus("#timeline")
    for _ in range(10):
        page.keyboard.press("ArrowRight")
    expect_moves_made(page, 10)
    saved_line = page.locator("#counter").inner_text()
    page.focus("#saved-games")
    page.keyboard.press("d")
    page.keyboard.press("d")
    expect(page.locator("#whose")).to_contain_text("left that of random after move")
    expect_moves_made(page, 12)
    page.reload()
    expect_moves_made(page, 12)
    page.click("#any-deal")
    expect(page.locator("#counter")).to_have_text("0 of 0")
    page.click("#previous")
    expect_moves_made(page, 12)
    page.click("#back-to-saved")
    expect(page.locator("#counter")).to_contain_text(saved_line.split(",")[0].removeprefix("10"))

    page.fill("#saved-deal", "5")
    page.keyboard.press("Enter")
    expect(page.locator("#deal")).to_have_value("5")


def test_a_late_answer_lands_in_the_right_place_and_work_can_be_cancelled(open_page, endgame_file):
    page = open_page("--position", endgame_file)
    held = []
    page.route(re.compile("advice|verdict"), lambda route: held.append(route))
    page.click("#hint")
    expect(page.locator("#thinking")).to_be_visible()
    page.select_option("#agent", "random")
    held.pop().continue_()
    expect(page.locator("#thinking")).to_be_hidden()
    expect(page.locator("#advice")).to_be_empty()

    pile(page, 9).locator(".card").last.dblclick()
    expect_moves_made(page, 1)
    page.click("#solve")
    page.click("#undo")
    expect_moves_made(page, 0)
    held.pop().continue_()
    expect(page.locator("#verdict")).to_contain_text("After move 1: Yes")

    page.click("#solve")
    page.click("#solving button")
    expect(page.locator("#solve")).to_be_enabled()
    held.pop().abort()


@in_each_browser
def test_the_page_says_why_a_move_is_refused_and_what_is_not_in_force(open_page, endgame_file):
    page = open_page("--position", endgame_file)
    pile(page, 1).locator(".card").last.click()
    pile(page, 9).click()
    expect(page.locator("#error")).to_contain_text("JS can only go on KS")
    pile(page, 9).locator(".card").first.dblclick(position=CORNER)
    expect(page.locator("#error")).to_contain_text("one card at a time")
    page.click("#error")
    expect(page.locator("#error")).to_be_hidden()
    buried = pile(page, 1).locator(".card").first
    buried.drag_to(pile(page, 2), source_position=CORNER)
    expect(page.locator("#error")).to_contain_text("1>2x2 is not a legal move")
    buried.drag_to(page.locator("#status"), source_position=CORNER)
    expect(page.locator("#error")).to_contain_text("JS has no legal move")
    expect_moves_made(page, 0)
    expect(page.locator("#not-in-force")).to_be_hidden()
    page.get_by_label("open spaces").check()
    expect(page.locator("#not-in-force")).to_be_visible()
    expect(page.locator("#rules")).to_contain_text("an empty pile stays empty")


def test_a_double_click_makes_one_move(open_page):
    page = open_page("--deal", 7)
    pile(page, 2).locator(".card").click()
    # The 3 lands between the two clicks, and so lies ready to be sent up by the second.
    pile(page, 3).locator(".card").click()
    expect_moves_made(page, 1)
    pile(page, 3).locator(".card").last.hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.keyboard.press("d")
    expect(page.locator("#stock")).to_have_text("69")
    expect_moves_made(page, 2)


def is_in_sight(locator):
    """Whether it is all on the screen, with nothing over its top or its foot."""
    return locator.evaluate(
        """(element) => {
            const { x, width, top, bottom } = element.getBoundingClientRect();
            const showsAt = (y) => element.contains(document.elementFromPoint(x + width / 2, y));
            return showsAt(top + 1) && showsAt(bottom - 1);
        }"""
    )


@pytest.mark.slow
@on_each_screen
def test_answers_are_in_sight_with_their_position(open_page, thrown_game_file):
    page = open_page("--saved", thrown_game_file)
    questions = {"#turning-point": "#finding", "#solve": "#verdict", "#hint": "#advice"}
    for button, answer in questions.items():
        page.click(button)
        expect(page.locator(answer)).to_contain_text(".")
        expect_moves_made(page, 1)
    assert page.evaluate("scrollY") == 0
    for part in (*questions.values(), "#sees-stock", "#stock", ".pile .card:last-child"):
        assert is_in_sight(page.locator(part).first), part

    pile(page, 1).locator(".card").last.click()
    pile(page, 3).locator(".card").click()
    expect(page.locator("#error")).to_be_visible()
    error, panels = (page.locator(part).bounding_box() for part in ("#error", "#controls"))
    assert error["x"] >= panels["x"]
    assert error["y"] >= panels["y"]


@pytest.mark.slow
@on_each_screen
def test_every_rank_in_a_tall_pile_shows(open_page, command):
    command("solve --game castle_mount --deals 2 --out solved.jsonl")
    game = Game("castle_mount", 2)
    heights = []
    for move in next(read_games("solved.jsonl")).moves:
        game.play(move)
        heights.append(max(map(len, game.tableau)))
    assert max(heights) >= 20
    made = 1 + heights.index(max(heights))
    page = open_page("--saved", "solved.jsonl")
    page.fill("#timeline", str(made))
    expect_moves_made(page, made)

    for each in page.locator(".pile").all():
        boxes = each.evaluate("it => [it, ...it.children].map(it => it.getBoundingClientRect())")
        whole, _number, *cards = boxes
        assert cards[-1]["bottom"] <= whole["bottom"] + 1
        for covered, cover in itertools.pairwise(cards):
            assert (cover["top"] - covered["top"]) / covered["height"] >= INDEX_HEIGHT / HEIGHT


@pytest.mark.slow
def test_the_agent_on_offer_can_play_the_game_on_show(open_page, tiny, tmp_path):
    options = TrainOptions(game="castle_mount_tiny", policy="mlp", out=tmp_path / "run", **tiny)
    run = str(train(options, progress=False))
    page = open_page("--agents", run)
    expect(page.locator("#game")).to_have_value("castle_mount_tiny")
    expect(page.locator("#agent")).to_have_value(run)
    page.select_option("#game", "mount_olympus")
    page.click("#any-deal")
    expect(page.locator("#agent")).to_have_value("pretrained")
    expect(page.locator("#agent option").first).to_be_disabled()


@in_each_browser
@on_a_phone
@pytest.mark.parametrize("name", ["mount_olympus", "castle_mount"])
def test_a_phone_shows_readable_cards_and_plays_by_touch(open_page, name):
    page = open_page("--game", name, "--deal", 1)
    assert pile(page, 1).bounding_box()["width"] > {"mount_olympus": 38, "castle_mount": 50}[name]
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    for made, move in enumerate(solve(Game(name, 1), seconds=None).moves[:6], 1):
        if move.is_deal:
            page.tap("#stock")
        else:
            pile(page, move.source + 1).locator(".card").nth(-move.count).tap(position=CORNER)
            place = page.locator("#foundations") if move.goes_up else pile(page, move.target + 1)
            place.locator(".target").tap()
        expect_moves_made(page, made)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mount_olympus", "castle_mount"])
def test_a_whole_deal_is_won_by_clicking(open_page, name):
    page = open_page("--game", name, "--deal", 1)
    for made, move in enumerate(solve(Game(name, 1), seconds=None).moves, 1):
        if move.is_deal:
            page.click("#stock")
        else:
            pile(page, move.source + 1).locator(".card").nth(-move.count).click(position=CORNER)
            place = page.locator("#foundations") if move.goes_up else pile(page, move.target + 1)
            place.locator(".target").click()
        expect_moves_made(page, made)
    expect(page.locator("#victory")).to_be_visible()


def test_replies_are_shown_as_text_in_hints_and_along_a_saved_game(open_page, monkeypatch):
    markup = "<img src=x onerror=alert(1)>"

    class Chat:
        """On deal 1 it is refused, plays 1>6, and then finds no move."""

        def reply(self, messages):
            return "1->6" if "Tries left: 2" in messages[-1]["content"] else markup

    monkeypatch.setitem(sys.modules, "chats", types.SimpleNamespace(Chat=Chat))
    monkeypatch.setattr("solitaire_agents.evaluation.reports.report.as_html", lambda *_, **__: "")
    evaluate("castle_mount_tiny", [Chat], 1, out="out")
    page = open_page("--saved", "out", "--agents", "chats:Chat")
    for label in ("#whose", "#saved-games"):
        expect(page.locator(label)).to_contain_text("lost, as the agent's replies were refused")
    saved, live = page.locator("#saved-replies li"), page.locator("#replies li")
    expect(saved).to_have_text([markup, "1->6"])
    page.click("#hint")
    expect(live).to_have_text([markup, "1->6"])
    page.click("#play-on")
    expect(page.locator("#advice")).to_have_text("chats:Chat gave no allowed move in 3 tries.")
    expect_moves_made(page, 1)
    for replies in (saved, live):
        expect(replies).to_have_text([markup, "1->6", markup])
    page.click("#undo")
    page.fill("#typed", "2>6")
    page.press("#typed", "Enter")
    expect(page.locator("#whose")).to_contain_text("left that of Chat")
    expect(saved).to_have_count(0)


@pytest.mark.parametrize("button", ["#any-deal", "#undo"])
def test_an_agent_stops_playing_when_the_person_changes_the_table(open_page, endgame_file, button):
    page = open_page("--position", endgame_file)
    type_move(page, "9>f")
    page.select_option("#agent", "heuristic")
    stop_the_clock(page)
    asked = bodies_sent_to(page, "advice")
    page.click("#play-on")
    expect(page.locator("#advice")).to_contain_text("would play")
    release_scene = hold_back(page, "scene")
    page.click(button)
    page.clock.run_for(1000)  # The agent's pause ends while the person's change is on its way.
    release_scene()
    expect_moves_made(page, 0)
    expect(page.locator("#play-on")).to_have_text("Play on")
    page.unroute("**/api/scene")
    page.keyboard.press("d")
    expect(page.locator("#counter")).to_have_text("1 of 1")
    assert len(asked) == 1


def test_a_letter_in_the_agent_list_chooses_an_agent(open_page):
    page = open_page()
    page.select_option("#agent", index=page.locator("#agent option").count() - 1)
    page.press("#agent", "p")  # A list goes on to the next name with that letter.
    expect(page.locator("#agent")).to_have_value("pretrained")
    assert page.inner_text("#play-on") == "Play on"
    page.keyboard.press("Escape")
    page.keyboard.press("d")
    expect_moves_made(page, 1)


@pytest.mark.slow
def test_every_move_keeps_up_and_asks_only_where_the_person_stops(open_page, two_players):
    page = open_page("--saved", two_players)
    page.select_option("#agent", "heuristic")
    stop_the_clock(page)
    asked, release = bodies_sent_to(page, "advice"), hold_back(page, "advice")
    page.check("#always-hint")
    for made in range(1, 16):  # Slowly, while the agent thinks about the start.
        page.clock.run_for(1000)
        page.click("#redo")
        expect_moves_made(page, made)
    release()
    page.clock.run_for(1000)
    release()
    expect(page.locator("#advice")).to_contain_text("would play")

    for made in range(16, 19):  # Quickly, while it is free.
        page.click("#redo")
        expect_moves_made(page, made)
    page.clock.run_for(1000)
    assert [len(it["moves"]) for it in asked[:2]] == [0, 15]
    release()
    expect(page.locator("#advice")).to_contain_text("would play")
    assert [len(it["moves"]) for it in asked[2:]] == [18]


def test_a_move_made_before_the_last_one_shows_is_played_or_explained(open_page, endgame_file):
    page = open_page("--position", endgame_file)
    release = hold_back(page, "scene")
    pile(page, 9).locator(".card").last.dblclick()
    pile(page, 9).locator(".card").last.dblclick()
    release()
    expect(page.locator("#error")).to_have_text("9>f was not played, as its piles changed first")

    pile(page, 9).locator(".card").last.dblclick()
    pile(page, 3).locator(".card").last.dblclick()
    pile(page, 1).locator(".card").last.click()
    release()
    release()
    expect_moves_made(page, 3)
    expect(pile(page, 1).locator(".held")).to_have_count(1)


def test_undo_stays_in_a_game_and_another_button_brings_back_the_last(open_page, thrown_game_file):
    page = open_page("--saved", thrown_game_file)
    counter = page.locator("#counter")
    for move in ("9>f", "1>2", "3>f"):
        type_move(page, move)
    page.click("#back-to-saved")
    expect(counter).to_have_text("1 of 4, next deal")
    page.click("#previous")
    expect(counter).to_have_text("3 of 3")

    page.click("#any-deal")
    expect(counter).to_have_text("0 of 0")
    page.keyboard.press("d")
    expect(counter).to_have_text("1 of 1")
    page.reload()
    expect(counter).to_have_text("1 of 1")
    page.keyboard.type("uuurd")
    expect(counter).to_have_text("2 of 2")
    page.click("#previous")
    expect(counter).to_have_text("3 of 3")
    page.go_back()
    expect(counter).to_have_text("2 of 2")


def test_a_failed_request_or_a_bad_address_shows_its_error_and_keeps_the_game(open_page):
    page = open_page()
    page.fill("#deal", "7")
    page.keyboard.press("Enter")
    page.keyboard.press("d")
    expect_moves_made(page, 1)
    address = page.url
    for failures in (1, 2):
        page.route("**/api/scene", lambda route: route.abort(), times=failures)
        page.reload()
        expect(page.locator("#error")).to_contain_text("the server has stopped")
    page.reload()
    expect_moves_made(page, 1)
    page.goto(address.replace("deal=7", "deal=seven"))
    expect(page.locator("#error")).to_contain_text("a deal is a whole number")
    expect(page).to_have_url(address)
    page.reload()
    expect_moves_made(page, 1)
    expect(page.locator("#deal")).to_have_value("7")


def test_an_open_tab_asks_its_agent_by_name_after_a_restart(open_page):
    page = open_page("--agents", "search:10")
    page.select_option("#agent", "heuristic")
    open_page("--agents", "random", "search:20", "search:30").click("#hint")
    expect(page.locator("#advice")).to_contain_text("heuristic would play")
    page.select_option("#agent", "search:10")
    page.click("#hint")
    expect(page.locator("#error")).to_contain_text("no agent 'search:10'")


def test_every_move_asks_no_agent_but_the_one_that_it_was_ticked_for(open_page):
    page = open_page("--agents", "search:10")
    page.check("#always-hint")
    page.select_option("#agent", "heuristic")
    page.keyboard.press("Escape")
    page.keyboard.press("d")
    expect_moves_made(page, 1)
    expect(page.locator("#always-hint")).to_be_checked()
    page.select_option("#agent", "search:10")
    open_page("--agents", "search:20").reload()
    expect_moves_made(page, 1)
    assert page.input_value("#agent") == "search:20"
    assert not page.is_checked("#always-hint")


def test_a_typed_move_replaces_one_that_was_refused(open_page):
    page = open_page()
    page.focus("#typed")
    page.keyboard.type("1>1\n")
    expect(page.locator("#error")).to_be_visible()
    page.keyboard.type("deal")
    assert page.input_value("#typed") == "deal"


def test_with_a_slow_server_no_card_or_typed_move_is_lost_in_silence(open_page, endgame_file):
    page = open_page("--position", endgame_file)
    release = hold_back(page, "scene")
    page.focus("#typed")
    page.keyboard.type("9>f\n3>f\n")
    pile(page, 9).locator(".card").last.click()
    release()
    release()
    expect(page.locator("#counter")).to_have_text("2 of 2")
    expect(page.locator("#error")).to_have_text("pile 9 changed, so its cards were put back")


def test_ticks_outlast_a_reload_and_a_visit_to_another_game(open_page):
    page = open_page("--agents", "random")
    page.get_by_label("open spaces").check()
    for game in ("castle_mount", "mount_olympus"):
        page.select_option("#game", game)
    expect(page.get_by_label("open spaces")).to_be_checked()
    page.select_option("#game", "castle_mount")
    page.click("#any-deal")
    expect(page.locator("#piles .card")).to_have_count(144)
    page.check("#always-hint")
    page.reload()
    expect(page.locator("#advice")).to_contain_text("would play")
    page.select_option("#game", "mount_olympus")
    assert page.get_by_label("open spaces").is_checked()


def test_a_hints_list_shows_whole_rows(open_page):
    page = open_page("--game", "castle_mount")
    page.click("#hint")
    expect(page.locator("#value")).to_contain_text("Its value")
    moves = page.locator("#chances span:nth-child(3n+1)")
    assert is_in_sight(moves.nth(3))
    box = page.locator("#chances").bounding_box()
    assert moves.nth(4).bounding_box()["y"] >= box["y"] + box["height"]


@on_a_phone
@pytest.mark.parametrize("name", ["mount_olympus", "castle_mount"])
def test_on_a_phone_a_hint_and_a_verdict_hide_no_pile(open_page, name):
    page = open_page("--game", name)
    verdict = {"verdict": "won", "length": 120, "move": "1>2"}
    page.route("**/api/verdict", lambda route: route.fulfill(json=verdict))
    page.tap("#solve")
    page.tap("#hint")
    expect(page.locator("#value")).to_contain_text("Its value")
    page.locator("#piles").evaluate("piles => piles.scrollIntoView()")
    for part in page.locator(".pile .card:last-child, #verdict, #advice").all():
        assert is_in_sight(part), part


@on_a_phone
def test_a_phone_shows_nine_piles_and_an_error_and_a_caveat_with_the_buttons(open_page):
    game = Game("mount_olympus", 1)
    game.play("deal")
    Path("table.txt").write_text(game.to_text().partition("stock")[0] + "stock: unknown")
    page = open_page("--position", "table.txt")
    page.route("**/api/verdict", lambda route: route.fulfill(json={"verdict": "lost"}))
    page.tap("#solve")
    expect(page.locator("#verdict")).to_contain_text("No")
    page.fill("#typed", "1>1")
    page.press("#typed", "Enter")
    expect(page.locator("#error")).to_be_visible()
    expect(page.locator("#caveat")).to_contain_text("70 cards")
    assert page.evaluate("scrollY") == 0
    parts = ".pile .card:last-child, #error, #caveat, #verdict, #controls .row button"
    for part in page.locator(parts).all():
        assert is_in_sight(part), part


def test_the_finder_uses_the_verdicts_and_goes_on_from_its_last_answer(open_page, thrown_game_file):
    page = open_page("--saved", thrown_game_file)
    out_of_time = {"lastWinnable": None, "firstLost": 3, "budget": 400_000, "undecided": [1]}
    page.route("**/api/turning-point", lambda route: route.fulfill(json=out_of_time), times=1)
    asked = bodies_sent_to(page, "turning-point")
    page.click("#turning-point")
    expect(page.locator("#finding")).to_contain_text("perhaps from the start")
    page.click("#solve")
    expect(page.locator("#finding")).to_contain_text("One of moves 1 to 3 lost the game.")
    page.click("#turning-point")
    expect(page.locator("#finding")).to_have_text("Move 2 (deal) lost the game.")
    assert asked[1]["known"] == out_of_time | {"lastWinnable": 0}


@on_each_screen
def test_ticking_an_option_moves_no_button(open_page):
    page = open_page()
    start = page.get_by_role("button", name="Start")
    before = start.bounding_box(), pile(page, 1).bounding_box()
    page.get_by_label("open spaces").check()
    expect(page.locator("#not-in-force")).to_be_visible()
    assert (start.bounding_box(), pile(page, 1).bounding_box()) == before


def test_another_players_game_opens_at_the_same_move_with_the_verdicts(open_page, two_players):
    page = open_page("--saved", two_players)
    page.route("**/api/verdict", lambda route: route.fulfill(json={"verdict": "lost"}))
    page.click("#solve")
    page.fill("#timeline", "10")
    expect_moves_made(page, 10)
    page.select_option("#player", "heuristic")
    expect(page.locator("#whose")).to_contain_text("heuristic")
    expect_moves_made(page, 10)
    expect(page.locator("#verdict")).to_contain_text("At the start: No")


def test_the_list_of_saved_games_shows_all_of_its_text(open_page, thrown_game_file):
    thrown_game_file.write_text(thrown_game_file.read_text().replace("illegal", "idle"))
    option = open_page("--saved", thrown_game_file).locator("#saved-games option")
    expect(option).to_contain_text("too many moves without progress")
    assert option.evaluate("it => it.scrollWidth <= it.parentNode.clientWidth")
