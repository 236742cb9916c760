// Questions for the solver, which sees the stock. Its answers stay with the game.

import { askPatiently } from "./api.js";
import { byId, on } from "./dom.js";
import { change, game, madeSoFar, onChange, sharedMoves } from "./game.js";
import { legalMove, markMove } from "./table.js";

const BUTTONS = ["solve", "turning-point"];

/** Keeps what `changesFor` makes of the answer, unless another game is on the table by then. */
async function consult(route, body, changesFor) {
  for (const id of BUTTONS) byId(id).disabled = true;
  try {
    const answer = await askPatiently("solving", route, body);
    if (answer) await change(() => (game.start === body.start ? changesFor(answer) : null));
    byId("finding").scrollIntoView({ block: "nearest" });
  } finally {
    for (const id of BUTTONS) byId(id).disabled = false;
  }
}

function solve() {
  const body = madeSoFar();
  return consult("verdict", body, (answer) => ({ verdict: { ...answer, moves: body.moves } }));
}

function findTurningPoint() {
  const { start, moves, made } = game;
  return consult("turning-point", { start, moves }, (answer) => {
    const hasMoved = game.moves !== moves || game.made !== made;
    const finding = { ...answer, moves: moves.slice(0, answer.firstLost ?? moves.length) };
    return { finding, made: hasMoved ? game.made : (answer.lastWinnable ?? made) };
  });
}

const isOnLine = (answer) => sharedMoves(answer.moves, game.moves) === answer.moves.length;

function verdictInWords({ verdict, length, move }) {
  if (verdict === "lost") return "No: every line of play loses.";
  if (verdict === "unknown") return "The solver could not tell within its limits.";
  if (length === 0) return "It is won already.";
  return length === 1 ? `Yes, with ${move}.` : `Yes, in ${length} moves, starting with ${move}.`;
}

function findingInWords({ lastWinnable, firstLost, moves }) {
  if (firstLost === 0) return "The game could not be won from the start.";
  if (lastWinnable === moves.length) return "The game was winnable to the end.";
  if (lastWinnable === null && firstLost === null) return "The solver could not tell in time.";
  if (lastWinnable === null) return `It was lost by move ${firstLost}, and perhaps from the start.`;
  if (firstLost === null) return `It was winnable after move ${lastWinnable}. The rest is unknown.`;
  if (firstLost === lastWinnable + 1) return `Move ${firstLost} (${moves.at(-1)}) lost the game.`;
  return `One of moves ${lastWinnable + 1} to ${firstLost} lost the game.`;
}

function drawVerdict(verdict) {
  const isHere = verdict && isOnLine(verdict) && verdict.moves.length === game.made;
  if (isHere) markMove("hinted", legalMove(game.scene, verdict.move));
  if (!verdict) return "";
  const line = isOnLine(verdict) ? "" : " of another line";
  return (isHere ? "" : `After move ${verdict.moves.length}${line}: `) + verdictInWords(verdict);
}

function drawFinding(finding) {
  const { lastWinnable = null, firstLost = null } = finding && isOnLine(finding) ? finding : {};
  const isProved = lastWinnable !== null && firstLost !== null;
  const isNext = isProved && game.made === lastWinnable && firstLost === lastWinnable + 1;
  markMove("losing", isNext && legalMove(game.scene, game.moves[game.made]));
  const { style } = byId("losing-moves");
  byId("losing-moves").hidden = !isProved;
  style.left = `${(100 * lastWinnable) / game.moves.length}%`;
  style.width = `${(100 * (firstLost - lastWinnable)) / game.moves.length}%`;
  if (!finding) return "";
  return (isOnLine(finding) ? "" : "On the line that you left: ") + findingInWords(finding);
}

function draw() {
  byId("sees-stock").hidden = game.scene.stock === null;
  byId("verdict").textContent = drawVerdict(game.verdict);
  byId("finding").textContent = drawFinding(game.finding);
}

export function setUpSolver() {
  on("solve", "click", solve);
  on("turning-point", "click", findTurningPoint);
  onChange(draw);
}
