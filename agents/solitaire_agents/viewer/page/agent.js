// Hints, a network's view of the position, and letting an agent play on.

import { ask } from "./api.js";
import { byId, make, on, reporting } from "./dom.js";
import { game, madeSoFar, onChange, play } from "./game.js";
import { markHint } from "./table.js";

const PAUSE_MS = 300;

let playing = null; // Identifies the loop that may move, so that one just stopped cannot.

function show(text, advice = {}) {
  byId("advice").textContent = text;
  const rows = (advice.chances ?? []).flatMap(([move, chance]) => [
    make("span", {}, move),
    make("progress", { value: chance }),
    make("span", {}, `${(100 * chance).toFixed(1)}%`),
  ]);
  byId("chances").replaceChildren(...rows);
  markHint(game.scene.legal.find((move) => move.text === advice.move));
}

function describe(advice) {
  if (advice.move === null) return `The game is over for the agent: ${advice.end}.`;
  const value = advice.value === undefined ? "" : ` Its value here is ${advice.value.toFixed(2)}.`;
  return `It would play ${advice.move}.${value}`;
}

/** The agent's move, or nothing if it has none or the table changed while it thought. */
async function hint() {
  const scene = game.scene;
  show("Thinking…");
  try {
    const advice = await ask("advice", { ...madeSoFar(), agent: byId("agent").selectedIndex });
    if (scene !== game.scene) return null;
    show(describe(advice), advice);
    return advice.move;
  } catch (error) {
    show("");
    throw error;
  }
}

function setPlaying(loop) {
  playing = loop;
  byId("play-on").textContent = loop ? "Stop" : "Play on";
}

async function playOn() {
  if (playing) return setPlaying(null);
  const loop = {};
  setPlaying(loop);
  try {
    let scene = game.scene;
    for (let move = await hint(); move; move = await hint()) {
      await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
      if (playing !== loop || scene !== game.scene) break; // The person has taken over.
      await play(move, scene);
      scene = game.scene;
    }
  } finally {
    if (playing === loop) setPlaying(null);
  }
}

function refresh() {
  show("");
  if (byId("always-hint").checked && !playing) reporting(hint)();
}

export function setUpAgents(agents) {
  byId("agent").replaceChildren(...agents.map((name) => new Option(name)));
  on("hint", "click", hint);
  on("play-on", "click", playOn);
  on("agent", "change", refresh);
  on("always-hint", "change", refresh);
  onChange(refresh);
}
