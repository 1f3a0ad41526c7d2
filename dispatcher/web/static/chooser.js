// Choosing an agent: one of the first few holders at a click, or any name by typing it.

import { byId, make, show } from "./dom.js";
import { go, place } from "./place.js";

const CHIPS = 6;

// The choice is kept in the place, under `key`. Returns the function that draws the chooser.
export function chooser(id, key) {
  const form = byId(id);
  const input = form.querySelector("input");
  const choose = (name) => go({ [key]: name });
  input.onchange = () => choose(input.value.trim());
  form.onsubmit = (event) => {
    event.preventDefault();
    input.onchange();
  };

  return (names) => {
    const chosen = place()[key] ?? "";
    const offered = names.slice(0, CHIPS);
    if (document.activeElement !== input) input.value = offered.includes(chosen) ? "" : chosen;
    const chips = offered.map((name) => {
      const onclick = () => choose(name === chosen ? "" : name);
      const attributes = { type: "button", "data-key": name, "aria-pressed": name === chosen };
      return make("button", { ...attributes, onclick }, name);
    });
    show(form.querySelector(".chips"), chips);
  };
}

export function suggest(names) {
  show(
    byId("names"),
    names.map((name) => make("option", { value: name })),
  );
}
