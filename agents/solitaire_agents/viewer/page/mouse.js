import { byId, on } from "./dom.js";
import * as hand from "./hand.js";
import { cardsOf } from "./table.js";

/** The pile under the pointer, and the number of cards from the one under it to the top. */
function spot(event) {
  const pile = [...byId("piles").children].indexOf(event.target.closest(".pile"));
  if (pile < 0) return {};
  const level = cardsOf(pile).indexOf(event.target);
  return { pile, count: level < 0 ? undefined : cardsOf(pile).length - level };
}

const dropPlace = (event) =>
  event.target.closest("#foundations") ? hand.FOUNDATIONS : spot(event).pile;

export function listenToMouse() {
  on("stock", "click", hand.deal);
  on("foundations", "click", () => hand.putDown(hand.FOUNDATIONS));
  on("piles", "click", (event) => {
    const { pile, count } = spot(event);
    return pile === undefined ? hand.putBack() : hand.touch(pile, count);
  });
  on("piles", "dblclick", (event) => hand.sendUp(spot(event).pile, spot(event).count));

  on("piles", "dragstart", (event) => hand.pickUp(spot(event).pile, spot(event).count));
  byId("piles").addEventListener("dragend", hand.putBack); // It must leave any refusal showing.
  for (const type of ["dragenter", "dragover"]) {
    on("table", type, (event) => dropPlace(event) !== undefined && event.preventDefault());
  }
  on("table", "drop", (event) => {
    event.preventDefault();
    return hand.putDown(dropPlace(event));
  });
}
