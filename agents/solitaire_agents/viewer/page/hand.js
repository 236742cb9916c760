// The cards that the person has picked up. It only ever chooses among the scene's legal moves.

import { game, onChange, play } from "./game.js";
import { cardsOf, mark, placeOf } from "./table.js";

export const FOUNDATIONS = null;

let held = null;
onChange(() => (held = null));

const movesFrom = (source) => game.scene.legal.filter((move) => move.source === source);
const heldMoves = () => (held ? movesFrom(held.source).filter((m) => m.count === held.count) : []);
const countsFrom = (source) =>
  [...new Set(movesFrom(source).map((move) => move.count))].sort((a, b) => a - b);

export const heldPile = () => held?.source;

function hold(cards) {
  held = cards;
  mark("held", held ? cardsOf(held.source).slice(-held.count) : []);
  mark("target", heldMoves().map(placeOf));
}

export const putBack = () => hold(null);

/** Picks up that many cards if they can move, and otherwise the most that can. */
export function pickUp(source, count) {
  const counts = countsFrom(source);
  hold(counts.length ? { source, count: counts.includes(count) ? count : counts.at(-1) } : null);
}

export function resize(direction) {
  const counts = countsFrom(held.source);
  const count = counts[counts.indexOf(held.count) + direction];
  if (count) hold({ source: held.source, count });
}

export const moveTo = (pile) => heldMoves().find((move) => move.pile === pile);

export async function putDown(pile) {
  const move = moveTo(pile);
  if (move) await play(move.text, game.scene);
}

/** A click or Enter on a pile: puts the held cards down there, or back, or picks its own up. */
export async function touch(pile, count) {
  if (moveTo(pile)) return putDown(pile);
  const isHeld = held?.source === pile && [undefined, held.count].includes(count);
  return isHeld ? putBack() : pickUp(pile, count);
}

export async function sendUp(source) {
  const move = movesFrom(source).find((move) => move.pile === FOUNDATIONS);
  if (move) await play(move.text, game.scene);
}

export async function deal() {
  if (game.scene.stock) await play("deal");
}
