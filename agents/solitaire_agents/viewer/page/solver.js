// Questions for the solver, which sees the stock. An answer is no change to the game: it is filed
// under the start and the moves that it is about, and shows whenever those are on the table.

import { isAgentInUse } from "./agent.js";
import { askPatiently } from "./api.js";
import { byId, on } from "./dom.js";
import { game, goTo, madeSoFar, onChange, sharedMoves } from "./game.js";
import { heldPile } from "./hand.js";
import { recall, remember } from "./memory.js";
import { legalMove, markMove } from "./table.js";

const BUTTONS = ["solve", "turning-point"];

/** A numbered deal is the same game whoever played it. */
function fileOf(route) {
  const { start, scene } = game;
  const subject = /^\d+$/.test(start.deal) ? [scene.game, scene.deal] : Object.entries(start).sort();
  return `${route} ${JSON.stringify(subject)}`;
}

const answersTo = (route) => recall(fileOf(route)) ?? [];

async function consult(route, question) {
  const file = fileOf(route);
  for (const id of BUTTONS) byId(id).disabled = true;
  try {
    const answer = await askPatiently("solving", route, question);
    if (answer) remember(file, [...(recall(file) ?? []), { ...answer, moves: question.moves }]);
    draw();
    return answer;
  } finally {
    for (const id of BUTTONS) byId(id).disabled = false;
  }
}

const isOnLine = (moves) => sharedMoves(moves, game.moves) === moves.length;
const isWholeLine = (moves) => isOnLine(moves) && moves.length === game.moves.length;
const isHere = (verdict) => verdict.moves.length === game.made;

/** That of the position on the table or, failing that, the latest on its line. */
function currentVerdict() {
  const verdicts = answersTo("verdict").filter(({ moves }) => isOnLine(moves));
  return verdicts.findLast(isHere) ?? verdicts.at(-1);
}

/** All that the answers so far prove of the line on the table. */
function proved() {
  const won = [];
  const lost = [];
  for (const { verdict, moves } of answersTo("verdict")) {
    if (verdict === "won") won.push(moves);
    if (verdict === "lost") lost.push(moves);
  }
  for (const { lastWinnable, firstLost, moves } of answersTo("turning-point")) {
    if (lastWinnable !== null) won.push(moves.slice(0, lastWinnable));
    if (firstLost !== null) lost.push(moves.slice(0, firstLost));
  }
  // Every position on the way to a winnable one is winnable, on whichever line that lies.
  const winnableAt = won.map((moves) => sharedMoves(moves, game.moves));
  const lostAt = lost.filter(isOnLine).map((moves) => moves.length);
  return {
    lastWinnable: winnableAt.length ? Math.max(...winnableAt) : null,
    firstLost: lostAt.length ? Math.min(...lostAt) : null,
  };
}

/** A loss holds for every line that goes through it. Any other finding needs the very same line. */
function currentFinding() {
  const holds = ({ moves, firstLost }) =>
    firstLost === null ? isWholeLine(moves) : isOnLine(moves.slice(0, firstLost));
  return answersTo("turning-point").some(holds) ? proved() : undefined;
}

const showFinding = () => goTo(currentFinding().lastWinnable);

async function findTurningPoint() {
  const { scene, start, moves } = game;
  const earlier = answersTo("turning-point").findLast((finding) => isWholeLine(finding.moves));
  const known = { ...proved(), budget: earlier?.budget, undecided: earlier?.undecided ?? [] };
  const answer = await consult("turning-point", { start, moves, known });
  const isOnlyWaiting = game.scene === scene && heldPile() === undefined && !isAgentInUse();
  if (answer && answer.lastWinnable !== null && isOnlyWaiting) await showFinding();
}

function verdictInWords({ verdict, length, move }) {
  if (verdict === "lost") return "No: every line of play loses.";
  if (verdict === "unknown") return "The solver could not tell within its limits.";
  if (length === 0) return "It is won already.";
  return length === 1 ? `Yes, with ${move}.` : `Yes, in ${length} moves, starting with ${move}.`;
}

function findingInWords({ lastWinnable, firstLost }) {
  const { moves } = game;
  if (firstLost === 0) return "The game could not be won from the start.";
  if (lastWinnable === moves.length) return "The game was winnable to the end.";
  if (lastWinnable !== null && firstLost === lastWinnable + 1) {
    return `Move ${firstLost} (${moves[lastWinnable]}) lost the game.`;
  }
  return `${rangeInWords(lastWinnable, firstLost)} Press again to narrow it down.`;
}

function rangeInWords(lastWinnable, firstLost) {
  if (lastWinnable === null && firstLost === null) return "The solver could not tell in time.";
  if (lastWinnable === null) return `It was lost by move ${firstLost}, and perhaps from the start.`;
  if (firstLost === null) return `It was winnable after move ${lastWinnable}. The rest is unknown.`;
  return `One of moves ${lastWinnable + 1} to ${firstLost} lost the game.`;
}

function drawVerdict(verdict) {
  markMove("winning", verdict && isHere(verdict) && legalMove(game.scene, verdict.move));
  if (!verdict) return "";
  const when = verdict.moves.length ? `After move ${verdict.moves.length}: ` : "At the start: ";
  return (isHere(verdict) ? "" : when) + verdictInWords(verdict);
}

function drawFinding(finding) {
  const { lastWinnable = null, firstLost = null } = finding ?? {};
  const isProved = lastWinnable !== null && firstLost !== null;
  const isNext = isProved && game.made === lastWinnable && firstLost === lastWinnable + 1;
  markMove("losing", isNext && legalMove(game.scene, game.moves[game.made]));
  byId("show-finding").hidden = !isProved || game.made === lastWinnable;
  const { style } = byId("losing-moves");
  byId("losing-moves").hidden = !isProved;
  style.left = `${(100 * lastWinnable) / game.moves.length}%`;
  style.width = `${(100 * (firstLost - lastWinnable)) / game.moves.length}%`;
  return finding ? findingInWords(finding) : "";
}

function draw() {
  byId("sees-stock").hidden = game.scene.stock === null;
  byId("verdict").textContent = drawVerdict(currentVerdict());
  byId("finding").textContent = drawFinding(currentFinding());
}

export function setUpSolver() {
  on("solve", "click", () => consult("verdict", madeSoFar()));
  on("turning-point", "click", findTurningPoint);
  on("show-finding", "click", showFinding);
  onChange(draw);
}
