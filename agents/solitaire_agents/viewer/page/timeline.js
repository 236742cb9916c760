// Undo, redo, the slider over the moves, and typing a move.

import { byId, on } from "./dom.js";
import { game, goTo, onChange, play, step } from "./game.js";

function draw() {
  const { made, moves } = game;
  const next = made < moves.length ? `, next ${moves[made]}` : "";
  byId("counter").textContent = `${made} of ${moves.length}${next}`;
  byId("undo").disabled = made === 0;
  byId("redo").disabled = made === moves.length;
  byId("timeline").max = moves.length;
  byId("timeline").value = made;
}

export function setUpTimeline() {
  onChange(draw);
  on("undo", "click", () => step(-1));
  on("redo", "click", () => step(1));
  on("timeline", "input", (event) => goTo(event.target.valueAsNumber));
  on("typing", "submit", (event) => {
    event.preventDefault();
    const move = byId("typed").value.replace(/\s/g, "").toLowerCase();
    byId("typed").value = "";
    return play(move);
  });
}
