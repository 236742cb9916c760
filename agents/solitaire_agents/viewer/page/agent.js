// Hints, a network's view of the position, and letting an agent play on.

import { askPatiently } from "./api.js";
import { byId, make, on, reporting } from "./dom.js";
import { game, madeSoFar, onChange, play } from "./game.js";
import { legalMove, markMove } from "./table.js";

const PAUSE_MS = 300;
const REWARDS = {
  win: "so about its chance to win",
  cards: "as a share of all the cards",
  shaped: "with 1 for a win and a little for tidying",
};

let latestQuestion = null;
let playing = null; // Identifies the loop that may move, so that one just stopped cannot.

function show(text, advice = {}) {
  byId("advice").textContent = text;
  const rows = (advice.chances ?? []).flatMap(([move, chance]) => [
    make("span", {}, move),
    make("progress", { value: chance }),
    make("span", {}, `${(100 * chance).toFixed(1)}%`),
  ]);
  byId("chances").replaceChildren(...rows);
  markMove("hinted", legalMove(game.scene, advice.move));
}

function describe({ move, end, value, reward }) {
  if (move === null) return `The game is over: ${end}.`;
  const ended = end ? `An evaluation would end here (${end}). ` : "";
  if (value === undefined) return `${ended}It would play ${move}.`;
  const meaning = `the discounted reward that it still expects, ${REWARDS[reward]}`;
  return `${ended}It would play ${move}. Its value here is ${value.toFixed(2)}: ${meaning}.`;
}

/** The agent's advice, or nothing if the table or the agent changed while it thought. */
async function hint() {
  const question = { ...madeSoFar(), agent: byId("agent").selectedIndex };
  latestQuestion = question;
  show("Thinking…");
  let advice = null;
  try {
    advice = await askPatiently("thinking", "advice", question);
  } finally {
    if (question === latestQuestion) show(advice ? describe(advice) : "", advice ?? {});
  }
  return question === latestQuestion ? advice : null;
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
    for (let advice = await hint(); advice?.move && !advice.end; advice = await hint()) {
      await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
      if (playing !== loop || scene !== game.scene) break; // The person has taken over.
      await play(advice.move, scene);
      scene = game.scene;
    }
  } finally {
    if (playing === loop) setPlaying(null);
  }
}

function refresh() {
  latestQuestion = null;
  show("");
  if (byId("always-hint").checked && !playing) reporting(hint)();
}

export function setUpAgents(agents) {
  byId("agent").replaceChildren(...agents.map((name) => new Option(name)));
  on("hint", "click", hint);
  on("play-on", "click", playOn);
  on("agent", "change", () => {
    setPlaying(null);
    refresh();
  });
  on("always-hint", "change", refresh);
  onChange(refresh);
}
