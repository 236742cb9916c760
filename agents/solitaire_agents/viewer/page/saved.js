// Picking one of the saved games, and saying whose is on the table.

import { ask } from "./api.js";
import { byId, on, report, showReplies } from "./dom.js";
import { begin, game, onChange } from "./game.js";
import { leftSavedLineAt } from "./timeline.js";

let latestSearch = null;

async function list() {
  const search = ask("saved-games", {
    player: byId("player").value,
    deal: byId("saved-deal").value,
    lostOnly: byId("lost-only").checked,
  });
  latestSearch = search;
  const { games, count } = await search;
  if (search !== latestSearch) return;
  const options = games.map(({ deal, end }) => new Option(`${deal}: ${end}`, deal));
  byId("saved-games").replaceChildren(...options);
  const shown = games.length < count ? `. The first ${games.length} are listed: type a deal` : "";
  byId("saved-count").textContent = `${count} found${shown}.`;
  markOpenGame();
}

function markOpenGame() {
  const isListed = game.start?.player === byId("player").value;
  byId("saved-games").value = isListed ? game.start.deal : "";
}

const open = (deal, made) => deal && begin({ player: byId("player").value, deal }, made);

function whose() {
  if (!game.saved) return "Your game";
  const left = leftSavedLineAt();
  if (left !== null) return `Your game, which left that of ${game.start.player} after move ${left}`;
  return `The saved game of ${game.start.player}: ${game.saved.end}`;
}

let shownStart = null;

function draw() {
  byId("whose").textContent = whose();
  byId("said").hidden = game.scene.replies.length === 0;
  showReplies("saved-replies", game.scene.replies);
  if (game.start === shownStart) return;
  shownStart = game.start;
  if (game.saved) byId("player").value = game.start.player;
  list().catch(report);
}

export function setUpSavedGames(players) {
  byId("saved").hidden = false;
  byId("player").replaceChildren(...players.map((name) => new Option(name, name)));
  for (const id of ["saved-deal", "lost-only"]) on(id, "input", list);
  on("player", "change", () =>
    Promise.all([list(), game.saved && open(game.start.deal, game.made)]),
  );
  on("saved-games", "change", () => open(byId("saved-games").value));
  on("saved-games", "keydown", (event) => event.key === "Enter" && open(event.target.value));
  on("saved-search", "submit", async (event) => {
    event.preventDefault();
    await list();
    const deals = [...byId("saved-games").options].map((option) => option.value);
    const typed = byId("saved-deal").value.trim();
    await open(deals.includes(typed) ? typed : (deals[0] ?? typed));
    byId("saved-deal").blur(); // The keys go back to the table.
  });
  onChange(draw);
}
