// The form that picks a game, its options and a deal.

import { byId, make, on } from "./dom.js";
import { begin, game, onChange } from "./game.js";
import { recall, remember } from "./memory.js";

const RANDOM_DEALS = 99_999; // Clear of the deals kept for tests.

// Each option as it last stood, so that it outlasts a visit to another game.
const ticks = () => recall("ticks") ?? {};
const keepTicks = (options) => remember("ticks", { ...ticks(), ...options });

function showOptions(options) {
  const boxes = Object.entries(options).map(([name, usual]) => {
    const box = make("input", { type: "checkbox", name, checked: ticks()[name] ?? usual });
    return make("label", {}, box, name.replace("_", " "));
  });
  byId("options").replaceChildren(...boxes);
}

function chosenRules() {
  const boxes = [...byId("options").querySelectorAll("input")];
  const options = Object.fromEntries(boxes.map((box) => [box.name, String(box.checked)]));
  return { game: byId("game").value, ...options };
}

const start = () => begin({ ...chosenRules(), deal: byId("deal").value.trim() });

function sayIfNotInForce() {
  const { game: name, ...options } = chosenRules();
  const inForce = game.scene.game;
  const isSame = ([option, on]) => on === String(inForce.options[option]);
  const isDealt = name === inForce.name && byId("deal").value === game.scene.deal;
  byId("not-in-force").hidden = isDealt && Object.entries(options).every(isSame);
}

export function setUpDealing(games) {
  byId("game").replaceChildren(...games.map(({ name, title }) => new Option(title, name)));
  on("options", "change", ({ target }) => keepTicks({ [target.name]: target.checked }));
  on("game", "change", () => showOptions(games[byId("game").selectedIndex].options));
  for (const type of ["input", "change"]) on("dealing", type, sayIfNotInForce);
  on("dealing", "submit", (event) => {
    event.preventDefault();
    document.activeElement.blur(); // The keys go back to the table.
    return start();
  });
  on("any-deal", "click", () => {
    byId("deal").value = 1 + Math.floor(Math.random() * RANDOM_DEALS);
    sayIfNotInForce();
    return start();
  });

  let shownStart = null;
  onChange(() => {
    if (game.start === shownStart) return;
    shownStart = game.start;
    byId("game").value = game.scene.game.name;
    byId("deal").value = game.scene.deal;
    keepTicks(game.scene.game.options);
    showOptions(game.scene.game.options);
    sayIfNotInForce();
  });
}
