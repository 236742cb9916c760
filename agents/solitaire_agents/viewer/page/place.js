// A person's place. Each game is an entry in the browser's history, with its address in the hash.

import { recall, remember } from "./memory.js";

export const newKey = () => `place-${Date.now()}-${Math.random()}`;
const hashOf = (address) => `#${new URLSearchParams(address)}`;

export const entryKey = () => history.state?.key;

export function addEntry({ key, start }) {
  if (key !== entryKey()) history.pushState({ key }, "", hashOf(start));
}

export function keep(place) {
  if (!history.state) history.replaceState({ key: place.key }, "", hashOf(place.start));
  remember(place.key, place);
  remember("latest", place.key);
}

/** What was kept for an entry, if it has been visited. */
export const keptPlace = (key = entryKey()) => recall(key);

export const latestPlace = () => recall(recall("latest"));
export const forgetEntry = () => history.replaceState(null, "");

export function addressInHash() {
  return location.hash ? Object.fromEntries(new URLSearchParams(location.hash.slice(1))) : null;
}
