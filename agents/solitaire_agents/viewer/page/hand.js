// The cards that the person has picked up. The server says why a move of them is not legal.

import { report } from "./dom.js";
import { after, change, game, isChanging, play } from "./game.js";
import { cardsOf, mark, placeOf } from "./table.js";

export const FOUNDATIONS = null;

let held = null;

const movesFrom = (source) => game.scene.legal.filter((move) => move.source === source);
const heldMoves = () => (held ? movesFrom(held.source).filter((m) => m.count === held.count) : []);
const countsFrom = (source) =>
  [...new Set(movesFrom(source).map((move) => move.count))].sort((a, b) => a - b);

export const heldPile = () => held?.source;
export const holdsFromOtherThan = (pile) => held !== null && held.source !== pile;

const isAsSeen = (pile, seen) => String(seen.tableau[pile]) === String(game.scene.tableau[pile]);

function hold(cards) {
  held = cards && { ...cards, seen: game.scene };
  mark("held", held ? cardsOf(held.source).slice(-held.count) : []);
  mark("target", heldMoves().map(placeOf));
}

export const putBack = () => hold(null);

/** Cards stay in the hand for as long as their pile does not change. */
export function holdOn() {
  if (!held || isAsSeen(held.source, held.seen)) return hold(held);
  if (held.isEarly) report(new Error(`pile ${held.source + 1} changed, so its cards were put back`));
  putBack();
}

/** The end of a drag that reached no other place. */
export function letGo() {
  const stuck = heldMoves().length ? null : cardsOf(held.source).at(-held.count);
  putBack();
  if (stuck) throw new Error(`${stuck.alt} has no legal move. Drop it on a pile to see why not`);
}

/** With no count, it picks up the most cards that can move. */
export function pickUp(source, count = countsFrom(source).at(-1) ?? 1) {
  hold(cardsOf(source).length ? { source, count, isEarly: isChanging() } : null);
}

export function resize(direction) {
  const counts = countsFrom(held.source);
  const count = counts[counts.indexOf(held.count) + direction];
  if (count) hold({ ...held, count });
}

function move(source, pile, count) {
  const target = pile === FOUNDATIONS ? "f" : pile + 1;
  const text = `${source + 1}>${target}${count > 1 ? `x${count}` : ""}`;
  const seen = game.scene;
  putBack();
  return change(() => {
    // An earlier move may still have been on its way when the person chose this one.
    if (isAsSeen(source, seen) && isAsSeen(pile, seen)) return after(text);
    throw new Error(`${text} was not played, as its piles changed first`);
  });
}

export const putDown = (pile) => holdsFromOtherThan(pile) && move(held.source, pile, held.count);
export const sendUp = (source, count = 1) => source >= 0 && move(source, FOUNDATIONS, count);
export const deal = () => play("deal");

/** A click or Enter on a pile: puts the held cards down there, or back, or picks its own up. */
export function touch(pile, count) {
  if (holdsFromOtherThan(pile)) return putDown(pile);
  return held && [undefined, held.count].includes(count) ? putBack() : pickUp(pile, count);
}
