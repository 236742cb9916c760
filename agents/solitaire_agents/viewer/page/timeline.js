// Undo, redo, the slider over the moves, typing a move, and the ways back to another line.

import { byId, on } from "./dom.js";
import { change, game, goTo, onChange, play, replace, sharedMoves } from "./game.js";
import { addEntry, keptPlace } from "./place.js";

let slidesWaiting = 0;

export function step(moves) {
  return change(() => {
    const made = game.made + moves;
    return made >= 0 && made <= game.moves.length ? { made } : null;
  });
}

/** The number of moves after which the table left the saved line, or null if it has not. */
export function leftSavedLineAt() {
  const shared = game.saved && sharedMoves(game.moves, game.saved.moves);
  return game.saved && shared < game.moves.length ? shared : null;
}

function backOnSavedLine() {
  const made = leftSavedLineAt() ?? game.made;
  return { moves: game.saved.moves, made };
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

/** The box is cleared at once, for the next move. A refused move comes back, selected. */
async function playTyped(event) {
  event.preventDefault();
  const box = byId("typed");
  const typed = box.value;
  box.value = "";
  try {
    await play(typed.replace(/\s/g, "").replace("->", ">").toLowerCase());
  } catch (error) {
    if (!box.value) box.setRangeText(typed, 0, 0, "select");
    throw error;
  }
}

function draw() {
  const { made, moves } = game;
  const next = made < moves.length ? `, next ${moves[made]}` : "";
  byId("counter").textContent = `${made} of ${moves.length}${next}`;
  byId("undo").disabled = made === 0;
  byId("redo").disabled = made === moves.length;
  byId("timeline").max = moves.length;
  if (!slidesWaiting) byId("timeline").value = made; // Or it would jump back under the person's hand.
  byId("back-to-saved").hidden = leftSavedLineAt() === null;
  byId("previous").hidden = game.earlier === null;
}

export function setUpTimeline() {
  onChange(draw);
  on("undo", "click", () => step(-1));
  on("redo", "click", () => step(1));
  on("timeline", "input", slide);
  on("back-to-saved", "click", () => replace(backOnSavedLine));
  on("previous", "click", () => change(() => game.earlier && keptPlace(game.earlier), addEntry));
  on("typing", "submit", playTyped);
}
