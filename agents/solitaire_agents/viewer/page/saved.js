// Picking one of the saved games.

import { ask } from "./api.js";
import { byId, on } from "./dom.js";
import { begin, game, onChange } from "./game.js";

let latestSearch = null;

async function list() {
  const search = ask("saved", {
    player: byId("player").value,
    deal: byId("saved-deal").value,
    lostOnly: byId("lost-only").checked,
  });
  latestSearch = search;
  const { games } = await search;
  if (search !== latestSearch) return;
  const label = ({ deal, end }) => `${deal ? `Deal ${deal}` : "A position"}: ${end}`;
  byId("saved-games").replaceChildren(...games.map((game) => new Option(label(game), game.index)));
}

async function open() {
  if (!byId("saved-games").value) return;
  const index = Number(byId("saved-games").value);
  const { moves } = await ask(`saved/${index}`);
  await begin({ saved: index }, moves);
}

export async function setUpSavedGames(players) {
  byId("saved").hidden = false;
  byId("player").replaceChildren(...players.map((name) => new Option(name, name)));
  for (const id of ["player", "saved-deal", "lost-only"]) on(id, "input", list);
  on("saved-games", "change", open);

  // Once the table leaves a saved game, the list lets go of it, so that it can be picked again.
  let opened = {};
  onChange(() => {
    if (game.start !== opened.start) opened = { ...game };
    if (game.start.saved === undefined || game.moves !== opened.moves) byId("saved-games").value = "";
  });
  await list();
}

export function openFirstSavedGame() {
  byId("saved-games").selectedIndex = 0;
  return open();
}
