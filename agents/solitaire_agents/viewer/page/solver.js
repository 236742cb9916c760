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

const fileOf = (route, start) => `${route} ${JSON.stringify(Object.entries(start).sort())}`;
const answersTo = (route, start) => recall(fileOf(route, start)) ?? [];

async function consult(route, { start, moves }) {
  for (const id of BUTTONS) byId(id).disabled = true;
  try {
    const answer = await askPatiently("solving", route, { start, moves });
    if (answer) remember(fileOf(route, start), [...answersTo(route, start), { ...answer, moves }]);
    draw();
    return answer;
  } finally {
    for (const id of BUTTONS) byId(id).disabled = false;
  }
}

const isOnLine = (moves) => sharedMoves(moves, game.moves) === moves.length;
const isHere = (verdict) => verdict.moves.length === game.made;

/** That of the position on the table or, failing that, the latest on its line. */
function currentVerdict() {
  const verdicts = answersTo("verdict", game.start).filter(({ moves }) => isOnLine(moves));
  return verdicts.findLast(isHere) ?? verdicts.at(-1);
}

/** A loss holds for every line that goes through it. Any other finding needs the very same line. */
function currentFinding() {
  return answersTo("turning-point", game.start).findLast(({ moves, firstLost }) => {
    if (firstLost !== null) return isOnLine(moves.slice(0, firstLost));
    return isOnLine(moves) && moves.length === game.moves.length;
  });
}

const showFinding = () => goTo(currentFinding().lastWinnable);

async function findTurningPoint() {
  const { scene } = game;
  const answer = await consult("turning-point", game);
  const isOnlyWaiting = game.scene === scene && heldPile() === undefined && !isAgentInUse();
  if (answer && answer.lastWinnable !== null && isOnlyWaiting) await showFinding();
}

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
  if (firstLost > lastWinnable + 1) {
    return `One of moves ${lastWinnable + 1} to ${firstLost} lost the game.`;
  }
  return `Move ${firstLost} (${moves[lastWinnable]}) lost the game.`;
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
