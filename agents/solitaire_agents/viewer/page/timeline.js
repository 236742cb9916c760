// Undo, redo, the slider over the moves, the way back to a saved line, and typing a move.

import { byId, on } from "./dom.js";
import { change, game, goTo, onChange, play, replace, sharedMoves } from "./game.js";
import { addEntry, keptPlace } from "./place.js";

let slidesWaiting = 0;

const undoLeavesTheGame = () => game.earlier !== null && [0, game.undoAt].includes(game.made);

export function step(moves) {
  return change(() => {
    if (moves < 0 && undoLeavesTheGame()) return keptPlace(game.earlier);
    const made = game.made + moves;
    return made >= 0 && made <= game.moves.length ? { made } : null;
  }, addEntry);
}

/** The number of moves after which the table left the saved line, or null if it has not. */
export function leftSavedLineAt() {
  const shared = game.saved && sharedMoves(game.moves, game.saved.moves);
  return game.saved && shared < game.moves.length ? shared : null;
}

function backOnSavedLine() {
  const made = leftSavedLineAt() ?? game.made;
  return { moves: game.saved.moves, made, undoAt: made };
}

async function slide(event) {
  slidesWaiting += 1;
  try {
    await goTo(event.target.valueAsNumber);
  } finally {
    slidesWaiting -= 1;
    draw();
  }
}

function draw() {
  const { made, moves } = game;
  const next = made < moves.length ? `, next ${moves[made]}` : "";
  byId("counter").textContent = `${made} of ${moves.length}${next}`;
  byId("undo").disabled = made === 0 && !undoLeavesTheGame();
  byId("redo").disabled = made === moves.length;
  byId("timeline").max = moves.length;
  if (!slidesWaiting) byId("timeline").value = made; // Or it would jump back under the person's hand.
  byId("back-to-saved").hidden = leftSavedLineAt() === null;
}

export function setUpTimeline() {
  onChange(draw);
  on("undo", "click", () => step(-1));
  on("redo", "click", () => step(1));
  on("timeline", "input", slide);
  on("back-to-saved", "click", () => replace(backOnSavedLine));
  on("typing", "submit", async (event) => {
    event.preventDefault();
    const typed = byId("typed").value;
    await play(typed.replace(/\s/g, "").replace("->", ">").toLowerCase());
    if (byId("typed").value === typed) byId("typed").value = "";
  });
}
