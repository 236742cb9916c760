// Questions for the solver, which sees the stock.

import { ask } from "./api.js";
import { byId, on } from "./dom.js";
import { game, goTo, madeSoFar, onChange } from "./game.js";
import { markHint } from "./table.js";

const BUTTONS = ["solve", "turning-point"];

/** The answer, or nothing if `isStale` says that the table has moved on. */
async function consult(route, body, isStale) {
  byId("verdict").textContent = "Solving…";
  for (const id of BUTTONS) byId(id).disabled = true;
  try {
    const answer = await ask(route, body);
    return isStale() ? null : answer;
  } finally {
    byId("verdict").textContent = "";
    for (const id of BUTTONS) byId(id).disabled = false;
  }
}

function say(text) {
  const note = game.scene.stock ? " The solver sees the stock, which no player does." : "";
  byId("verdict").textContent = text + note;
}

function describe({ verdict, length, move }) {
  if (verdict === "lost") return "No: every line of play loses.";
  if (verdict === "unknown") return "The solver could not tell within its limits.";
  if (length === 0) return "It is won already.";
  return length === 1 ? `Yes, with ${move}.` : `Yes, in ${length} moves, starting with ${move}.`;
}

async function solve() {
  const scene = game.scene;
  const answer = await consult("verdict", madeSoFar(), () => scene !== game.scene);
  if (!answer) return;
  say(describe(answer));
  markHint(scene.legal.find((move) => move.text === answer.move));
}

async function findTurningPoint() {
  const { start, moves } = game;
  const answer = await consult("turning-point", { start, moves }, () => moves !== game.moves);
  if (!answer) return;
  await goTo(answer.lastWinnable ?? 0);
  say(answer.text);
  markHint(game.scene.legal.find((move) => move.text === moves[game.made]));
}

export function setUpSolver() {
  on("solve", "click", solve);
  on("turning-point", "click", findTurningPoint);
  onChange(() => {
    byId("sees-stock").hidden = game.scene.stock === null;
    if (!byId("solve").disabled) byId("verdict").textContent = "";
  });
}
