import { byId, reporting } from "./dom.js";
import { game } from "./game.js";
import * as hand from "./hand.js";
import { pileAt } from "./table.js";
import { step } from "./timeline.js";

const focusedPile = () => [...byId("piles").children].indexOf(document.activeElement);

function focusNext(direction) {
  const piles = game.scene.tableau.length;
  const next = focusedPile() < 0 ? 0 : (focusedPile() + direction + piles) % piles;
  pileAt(next).focus();
}

const ANYWHERE = {
  escape: hand.putBack,
  f: () => hand.sendUp(hand.heldPile() ?? focusedPile()),
  d: hand.deal,
  u: () => step(-1),
  r: () => step(1),
  h: () => byId("hint").click(),
  p: () => byId("play-on").click(),
};
const TAKES_LETTERS = "input:not([type]), select:not([size])";
const TYPING = { escape: () => document.activeElement.blur() };
const OFF_THE_CONTROLS = { arrowleft: () => focusNext(-1), arrowright: () => focusNext(1) };
const ON_A_PILE = { enter: () => hand.touch(focusedPile()), " ": () => hand.touch(focusedPile()) };
const HOLDING = { arrowup: () => hand.resize(1), arrowdown: () => hand.resize(-1) };

function actionFor(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return undefined;
  if (event.target.matches(TAKES_LETTERS)) return TYPING[event.key.toLowerCase()];
  const keys = {
    ...ANYWHERE,
    ...(event.target.matches("input, select") ? {} : OFF_THE_CONTROLS),
    ...(focusedPile() < 0 ? {} : ON_A_PILE),
    ...(hand.heldPile() === undefined || focusedPile() < 0 ? {} : HOLDING),
  };
  return keys[event.key.toLowerCase()];
}

export function listenToKeyboard() {
  document.addEventListener("keydown", (event) => {
    const action = actionFor(event);
    if (!action || !game.scene) return;
    event.preventDefault();
    reporting(action)();
  });
}
