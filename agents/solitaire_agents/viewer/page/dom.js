// Elements are only ever built from text, so that no name in a file can become markup.

export const byId = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Shows what an agent said in one turn. The move is at the end, so that is scrolled into view. */
export function showReplies(id, replies = []) {
  const box = byId(id);
  box.replaceChildren(...replies.map((reply) => make("li", {}, reply || "(no text)")));
  box.scrollTop = box.scrollHeight;
}

export function report(error) {
  byId("error").textContent = error.message;
}

/** Wraps an event handler, so that its failure shows on the page. */
export function reporting(handler) {
  return async (event) => {
    byId("error").textContent = "";
    try {
      await handler(event);
    } catch (error) {
      report(error);
    }
  };
}

export function on(id, type, handler) {
  byId(id).addEventListener(type, reporting(handler));
}
