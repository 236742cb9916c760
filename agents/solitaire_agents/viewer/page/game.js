// The game on the table: the address of its start, its moves, and how many have been made.
// The server replays them and sends back the scene, so no rule is known here.

import { ask } from "./api.js";
import { addEntry, keep, newKey } from "./place.js";

export const game = {
  start: null,
  saved: null,
  moves: [],
  made: 0,
  scene: null,
  key: null, // Of its entry in the browser's history.
  earlier: null, // The key of the game that it replaced.
};

const listeners = [];
let queue = Promise.resolve();
let waiting = 0;

export const onChange = (listener) => listeners.push(listener);
export const settled = () => queue;
export const isChanging = () => waiting > 0;
export const madeSoFar = () => ({ start: game.start, moves: game.moves.slice(0, game.made) });

/** How many moves two lines have in common before they part. */
export function sharedMoves(line, other) {
  const parting = line.findIndex((move, index) => move !== other[index]);
  return parting < 0 ? line.length : parting;
}

/** Changes wait their turn, so that each builds on the one before, however fast keys come. */
export function change(describe, beforeShowing = () => {}) {
  const done = queue.then(async () => {
    const changes = await describe();
    if (!changes) return;
    const next = { ...game, ...changes };
    next.scene = await ask("scene", { start: next.start, moves: next.moves.slice(0, next.made) });
    Object.assign(game, next);
    beforeShowing(game);
    keep({ ...game, scene: null });
    for (const listener of listeners) listener();
  });
  waiting += 1;
  queue = done.catch(() => {}).then(() => (waiting -= 1));
  return done;
}

/** The first position at an address, with the saved line if it has one. */
export async function startOf(start, key = newKey()) {
  const saved = start.player === undefined ? null : await ask("saved-game", start);
  return { start, saved, moves: saved?.moves ?? [], made: 0, key, earlier: null };
}

/** A change that would lose moves. The game on the table is kept, under its own entry. */
export function replace(describe) {
  return change(async () => ({ ...(await describe()), key: newKey(), earlier: game.key }), addEntry);
}

export function begin(start, made = 0) {
  return replace(async () => {
    const first = await startOf(start);
    return { ...first, made: Math.min(made, first.moves.length) };
  });
}

/** The changes that a move makes. */
export function after(move) {
  const made = game.made + 1;
  return game.moves[game.made] === move ? { made } : { made, moves: [...madeSoFar().moves, move] };
}

export const play = (move) => change(() => after(move));

export function goTo(made) {
  return change(() => ({ made: Math.min(made, game.moves.length) }));
}
