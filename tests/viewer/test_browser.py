"""The page, in headless Chromium."""

import re
import shutil
import threading

import pytest

from solitaire_agents.cli import parse
from solitaire_agents.cli.play import gather
from solitaire_agents.search.solver import solve
from solitaire_agents.viewer.serving import address_of, open_server
from solitaire_envs import Game

playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
expect = playwright.expect

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
PATIENCE_MS = 120_000  # An answer may have to wait for the solver to compile.
CORNER = {"x": 12, "y": 8}  # The part of a card that shows when it is covered.

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", *OFFLINE])


@pytest.fixture
def open_page(browser, request):
    """Opens `solitaire-rl play`. The page must raise no error, and load nothing from elsewhere."""
    page = browser.new_page(
        **getattr(request, "param", {"viewport": {"width": 1280, "height": 900}})
    )
    servers, errors, requests = [], [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))

    def open_with(*flags):
        servers.append(open_server(gather(parse(["play", *map(str, flags)]))))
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
    expect(page.locator("#advice")).to_contain_text("Its value here")
    expect(page.locator("#chances progress")).to_have_count(len(game.legal_moves()))
    expect(page.locator(".hinted-target")).to_have_count(1)


def test_the_losing_move_of_a_saved_game_is_found(open_page, thrown_game_file):
    page = open_page("--saved", thrown_game_file)
    expect(page.locator("#player option")).to_have_text("<b>rash</b>")
    page.click("#redo")
    page.keyboard.press("r")
    expect(pile(page, 1)).to_have_accessible_name("Pile 1: JS JS KS")
    page.click("#turning-point")
    expect(page.locator("#finding")).to_have_text("Move 2 (deal) lost the game.")
    expect(page.locator("#counter")).to_have_text("1 of 4, next deal")
    expect(page.locator("#stock .losing-target")).to_have_count(1)
    page.click("#redo")
    expect_moves_made(page, 2)
    page.reload()
    expect_moves_made(page, 2)
    expect(page.locator("#finding")).to_have_text("Move 2 (deal) lost the game.")
    expect(page.locator("#losing-moves")).to_be_visible()


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ({"lastWinnable": 0, "firstLost": 3}, "One of moves 1 to 3 lost the game."),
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
    page.reload()
    expect_moves_made(page, 12)
    page.click("#any-deal")
    expect(page.locator("#counter")).to_have_text("0 of 0")
    page.click("#undo")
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


def test_the_page_says_why_a_move_is_refused_and_what_is_not_in_force(open_page, endgame_file):
    page = open_page("--position", endgame_file)
    pile(page, 1).locator(".card").last.click()
    pile(page, 9).click()
    expect(page.locator("#error")).to_contain_text("JS can only go on KS")
    pile(page, 9).locator(".card").first.dblclick(position=CORNER)
    expect(page.locator("#error")).to_contain_text("one card at a time")
    expect_moves_made(page, 0)
    expect(page.locator("#not-in-force")).to_be_hidden()
    page.get_by_label("open spaces").check()
    expect(page.locator("#not-in-force")).to_be_visible()
    expect(page.locator("#rules")).to_contain_text("an empty pile stays empty")


@pytest.mark.parametrize("open_page", [PHONE], indirect=True, ids=["phone"])
@pytest.mark.parametrize("name", ["mount_olympus", "castle_mount"])
def test_a_phone_shows_readable_cards_and_plays_by_touch(open_page, name):
    page = open_page("--game", name, "--deal", 1)
    assert pile(page, 1).bounding_box()["width"] > 50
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
