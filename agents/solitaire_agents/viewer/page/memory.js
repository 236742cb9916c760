// What the tab keeps across a reload.

export const remember = (key, value) => sessionStorage.setItem(key, JSON.stringify(value));
export const recall = (key) => JSON.parse(sessionStorage.getItem(key));

/** In another edition an address may mean another game, to which no old move or answer belongs. */
export function forgetOtherEditions(edition) {
  if (recall("edition") !== edition) sessionStorage.clear();
  remember("edition", edition);
}
