import { byId, on, reporting } from "./dom.js";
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

// A double click makes one move at most. If its first click put cards down, that was the move.
let hasPutDown = false;

function click(event) {
  const { pile, count } = spot(event);
  if (pile === undefined) return hand.putBack();
  if (event.detail <= 1) hasPutDown = hand.holdsFromOtherThan(pile);
  return hand.touch(pile, count);
}

function doubleClick(event) {
  const { pile, count } = spot(event);
  return hasPutDown ? hand.putBack() : hand.sendUp(pile, count);
}

export function listenToMouse() {
  on("stock", "click", hand.deal);
  on("foundations", "click", () => hand.putDown(hand.FOUNDATIONS));
  on("piles", "click", click);
  on("piles", "dblclick", doubleClick);

  on("piles", "dragstart", (event) => hand.pickUp(spot(event).pile, spot(event).count));
  byId("piles").addEventListener("dragend", () => {
    // After a drop the hand is empty, and any refusal must stay showing.
    if (hand.heldPile() !== undefined) reporting(hand.letGo)();
  });
  for (const type of ["dragenter", "dragover"]) {
    on("table", type, (event) => dropPlace(event) !== undefined && event.preventDefault());
  }
  on("table", "drop", (event) => {
    event.preventDefault();
    return hand.putDown(dropPlace(event));
  });
}
