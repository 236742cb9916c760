// A person's place. Each game is an entry in the browser's history, with its address in the hash.

import { recall, remember } from "./memory.js";

const newKey = () => `place-${Date.now()}-${Math.random()}`;
const hashOf = (address) => `#${new URLSearchParams(address)}`;

export const hasEarlierGame = () => Boolean(history.state?.hasEarlierGame);

export function addEntry(address) {
  history.pushState({ key: newKey(), hasEarlierGame: true }, "", hashOf(address));
}

export function keep(place) {
  if (!history.state) history.replaceState({ key: newKey() }, "", hashOf(place.start));
  remember(history.state.key, place);
}

/** What was kept for this entry, if it has been visited. */
export const keptPlace = () => recall(history.state?.key);

export function addressInHash() {
  return location.hash ? Object.fromEntries(new URLSearchParams(location.hash.slice(1))) : null;
}
