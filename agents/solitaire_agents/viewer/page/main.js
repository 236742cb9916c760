import { setUpAgents } from "./agent.js";
import { ask, holdToEdition } from "./api.js";
import { setUpDealing } from "./dealing.js";
import { byId, make, on, reporting } from "./dom.js";
import { change, game, onChange, startOf } from "./game.js";
import { holdOn } from "./hand.js";
import { listenToKeyboard } from "./keyboard.js";
import { forgetOtherEditions } from "./memory.js";
import { listenToMouse } from "./mouse.js";
import { addressInHash, entryKey, forgetEntry, keptPlace, latestPlace } from "./place.js";
import { setUpSavedGames } from "./saved.js";
import { setUpSolver } from "./solver.js";
import { drawTable } from "./table.js";
import { setUpTimeline } from "./timeline.js";

function draw() {
  drawTable(game.scene);
  holdOn();
  byId("loading").hidden = true;
  byId("panels").inert = false;
  byId("status").textContent = game.scene.status;
  byId("caveat").textContent = game.scene.caveat;
  byId("rules").replaceChildren(...game.scene.rules.map((line) => make("li", {}, line)));
}

/** Shows the place that the browser's entry stands for or, if that fails, the last one shown. */
async function arrive(opening) {
  try {
    await change(() => keptPlace() ?? startOf(addressInHash() ?? opening, entryKey()));
  } catch (error) {
    await change(() => latestPlace() ?? startOf(opening), forgetEntry);
    throw error;
  }
}

async function main() {
  const { games, agents, players, hasReport, opening, edition } = await ask("setup");
  holdToEdition(edition);
  forgetOtherEditions(edition);
  onChange(draw);
  setUpDealing(games);
  setUpTimeline();
  setUpAgents(agents);
  setUpSolver();
  if (players.length) setUpSavedGames(players);
  byId("report").hidden = !hasReport;
  on("error", "click", () => {}); // Like any other action, it clears the message.
  listenToMouse();
  listenToKeyboard();
  window.addEventListener("popstate", reporting(() => arrive(opening)));
  await arrive(opening);
}

reporting(main)();
