// The game on the table: a start, its moves, and how many of them have been made.
// The server replays them and sends back the scene, so no rule is known here.

import { ask } from "./api.js";

export const game = { start: null, moves: [], made: 0, scene: null };

const listeners = [];
let queue = Promise.resolve();

export function onChange(listener) {
  listeners.push(listener);
}

export function madeSoFar() {
  return { start: game.start, moves: game.moves.slice(0, game.made) };
}

/** Changes wait their turn, so that each builds on the one before, however fast keys come. */
function change(describe) {
  const done = queue.then(async () => {
    const changes = describe();
    if (!changes) return;
    const { start, moves, made } = { ...game, ...changes };
    const scene = await ask("scene", { start, moves: moves.slice(0, made) });
    Object.assign(game, { start, moves, made, scene });
    for (const listener of listeners) listener();
  });
  queue = done.catch(() => {});
  return done;
}

export function begin(start, moves = []) {
  return change(() => ({ start, moves, made: 0 }));
}

/** With a scene, the move is dropped if the table has changed since. */
export function play(move, scene = null) {
  return change(() => {
    if (scene && scene !== game.scene) return null;
    const made = game.made + 1;
    return game.moves[game.made] === move ? { made } : { made, moves: [...madeSoFar().moves, move] };
  });
}

export function goTo(made) {
  return change(() => ({ made }));
}

export function step(moves) {
  return change(() => {
    const made = game.made + moves;
    return made >= 0 && made <= game.moves.length ? { made } : null;
  });
}
