// Drawing the scene, and marking cards and places on it.

import { byId, make } from "./dom.js";

const MOST_IN_A_NARROW_ROW = 9;

export const pileAt = (index) => byId("piles").children[index];
export const cardsOf = (index) => [...pileAt(index).querySelectorAll(".card")];

function picture(card) {
  return make("img", { className: "card", src: `/cards/${card}.png`, alt: card, draggable: false });
}

const space = () => make("div", { className: "space" });

export function drawTable(scene) {
  byId("foundations").replaceChildren(...scene.foundations.map(picture));
  byId("stock").hidden = scene.stock === null;
  byId("stock").disabled = !scene.stock;
  byId("stock").ariaLabel = `Deal from the stock of ${scene.stock}`;
  const back = [picture("back"), make("span", {}, scene.stock)];
  byId("stock").replaceChildren(...(scene.stock ? back : [space()]));
  byId("victory").hidden = !scene.won;

  const rows = Math.ceil(scene.tableau.length / MOST_IN_A_NARROW_ROW);
  byId("table").style.setProperty("--piles-in-row", Math.ceil(scene.tableau.length / rows));

  // The piles' own elements stay from move to move, so that the keyboard's focus does.
  if (byId("piles").children.length !== scene.tableau.length) {
    byId("piles").replaceChildren(
      ...scene.tableau.map(() => make("div", { className: "pile", tabIndex: 0, role: "button" })),
    );
  }
  scene.tableau.forEach((cards, index) => {
    const number = make("span", { className: "number" }, index + 1);
    pileAt(index).replaceChildren(number, ...(cards.length ? cards.map(picture) : [space()]));
    pileAt(index).style.setProperty("--covered", Math.max(cards.length - 1, 1));
    for (const card of cardsOf(index)) card.draggable = true; // One that cannot move is told why.
    pileAt(index).ariaLabel = `Pile ${index + 1}: ${cards.join(" ") || "empty"}`;
  });
  for (const move of scene.legal.filter((move) => move.source !== null)) {
    cardsOf(move.source).at(-move.count).classList.add("movable");
  }
}

/** The element on which a move's cards would land. */
export function placeOf(move) {
  if (move.source === null) return byId("stock").firstChild;
  if (move.pile === null) return byId("foundations").children[move.foundation];
  return pileAt(move.pile).lastChild;
}

export function mark(name, elements) {
  for (const element of document.querySelectorAll(`.${name}`)) element.classList.remove(name);
  for (const element of elements) element.classList.add(name);
}

export const legalMove = (scene, text) => scene.legal.find((move) => move.text === text);

/** Gives a move's cards the class `name`, and its place `name`-target. With no move, clears both. */
export function markMove(name, move) {
  mark(name, move && move.source !== null ? cardsOf(move.source).slice(-move.count) : []);
  mark(`${name}-target`, move ? [placeOf(move)] : []);
}
