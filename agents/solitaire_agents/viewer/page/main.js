import { setUpAgents } from "./agent.js";
import { ask } from "./api.js";
import { setUpDealing } from "./dealing.js";
import { byId, reporting } from "./dom.js";
import { begin, game, onChange } from "./game.js";
import { listenToKeyboard } from "./keyboard.js";
import { listenToMouse } from "./mouse.js";
import { openFirstSavedGame, setUpSavedGames } from "./saved.js";
import { setUpSolver } from "./solver.js";
import { drawTable } from "./table.js";
import { setUpTimeline } from "./timeline.js";

function draw() {
  drawTable(game.scene);
  byId("status").textContent = game.scene.status;
  byId("caveat").textContent = game.scene.caveat;
}

async function main() {
  const { games, agents, players, opensOnSaved } = await ask("setup");
  onChange(draw);
  setUpDealing(games);
  setUpTimeline();
  setUpAgents(agents);
  setUpSolver();
  if (players.length) await setUpSavedGames(players);
  await (opensOnSaved ? openFirstSavedGame() : begin("opening"));
  listenToMouse();
  listenToKeyboard();
}

reporting(main)();
