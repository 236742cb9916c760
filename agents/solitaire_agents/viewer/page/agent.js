// Hints, a network's view of the position, and letting an agent play on.

import { askPatiently } from "./api.js";
import { byId, make, on, report, showReplies } from "./dom.js";
import { after, change, game, madeSoFar, onChange, settled } from "./game.js";
import { recall, remember } from "./memory.js";
import { legalMove, markMove } from "./table.js";

const PAUSE_MS = 300;
const REST_MS = 500; // Every move asks only about a position at which the person has stopped.
const REWARDS = {
  win: "A win earns 1.",
  cards: "All the cards together earn 1.",
  shaped: "A win earns 1, and tidying earns up to 1 more.",
};

const answering = new Map(); // For each agent, when it will have dealt with the questions so far.
const wait = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

let latestQuestion = null;
let playing = null; // Identifies the loop that may move, so that one just stopped cannot.

export const isAgentInUse = () => playing !== null || latestQuestion !== null;

function show(text, advice = {}) {
  byId("advice").textContent = text;
  byId("value").textContent = advice.value === undefined ? "" : describeValue(advice);
  const rows = (advice.chances ?? []).flatMap(([move, chance]) => [
    make("span", {}, move),
    make("progress", { value: chance }),
    make("span", {}, `${(100 * chance).toFixed(1)}%`),
  ]);
  byId("chances").replaceChildren(...rows);
  showReplies("replies", advice.replies);
  markMove("hinted", legalMove(game.scene, advice.move));
}

function describe({ agent, trainedOn, move, end, replies }) {
  if (move === null && replies) return `${agent} gave no allowed move in ${replies.length} tries.`;
  if (move === null) return `The game is ${end}.`;
  const who = trainedOn ? `${agent}, trained on ${trainedOn},` : agent;
  const ended = end ? ` An evaluation would count the game as ${end}.` : "";
  return `${who} would play ${move}.${ended}`;
}

function describeValue({ value, reward }) {
  const meaning = `the discounted reward it still expects. ${REWARDS[reward]}`;
  return `Its value here is ${value.toFixed(2)}: ${meaning}`;
}

/** An agent gets one question at a time, and none that has gone stale: each may cost money. */
function askInTurn(question) {
  const answer = Promise.resolve(answering.get(question.agent))
    .then(settled)
    .then(() => question === latestQuestion && askPatiently("thinking", "advice", question));
  answering.set(question.agent, answer.catch(() => {}));
  return answer;
}

/** The agent's advice, or nothing if the table or the agent changed while it thought. */
async function hint(delayMs = 0) {
  const question = { ...madeSoFar(), agent: byId("agent").value };
  latestQuestion = question;
  show("Thinking…");
  let advice = null;
  try {
    if (delayMs) await wait(delayMs);
    advice = await askInTurn(question);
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
  const loop = { scene: game.scene };
  const claimTheMove = () => (loop.scene = game.scene);
  setPlaying(loop);
  try {
    while (playing === loop) {
      const advice = await hint();
      if (!advice?.move || advice.end) break;
      await wait(PAUSE_MS);
      await change(() => playing === loop && after(advice.move), claimTheMove);
    }
  } finally {
    if (playing === loop) setPlaying(null);
  }
}

/** Selects the person's choice if it can play the game on show, or else the first that can. */
function offerAgents() {
  const options = [...byId("agent").options];
  for (const option of options) {
    const refusal = game.scene.refusals[option.value];
    option.disabled = Boolean(refusal);
    option.title = refusal ?? "";
  }
  const able = options.filter((option) => !option.disabled);
  const offered = able.find((option) => option.value === recall("agent")) ?? able[0];
  if (offered && !offered.selected) offered.selected = true;
  // Every move is for the agent that it was ticked for: another may cost money.
  byId("always-hint").checked = recall("always-hint") === byId("agent").value;
}

function refresh() {
  if (playing && playing.scene !== game.scene) setPlaying(null); // The person has taken over.
  latestQuestion = null;
  show("");
  if (byId("always-hint").checked && !playing) hint(REST_MS).catch(report);
}

function takeChoices() {
  remember("always-hint", byId("always-hint").checked && byId("agent").value);
  refresh();
}

export function setUpAgents(agents) {
  byId("agent").replaceChildren(...agents.map((name) => new Option(name, name)));
  on("hint", "click", () => hint());
  on("play-on", "click", playOn);
  on("agent", "change", () => {
    remember("agent", byId("agent").value);
    setPlaying(null);
    takeChoices();
  });
  on("always-hint", "change", takeChoices);
  onChange(offerAgents);
  onChange(refresh);
}
