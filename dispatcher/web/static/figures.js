// What the warm starts in the timeline's span came to.

import { byId, make, show } from "./dom.js";
import { number, percent } from "./words.js";

export function drawFigures({
  warm_starts: warm,
  cold_starts: cold,
  saved,
  is_clear: clear,
  lines,
}) {
  const saving = clear
    ? [
        percent(Math.abs(saved)),
        saved < 0 ? "added to the cost by them" : "of the cost saved by them",
      ]
    : ["–", "cannot tell what they saved"];
  show(
    byId("figures"),
    warm + cold > 0 && [
      figure(
        "warm-share",
        percent(warm / (warm + cold)),
        `warm starts (${number(warm)} of ${number(warm + cold)})`,
      ),
      figure("saving", ...saving),
    ],
    make(
      "div.quiet",
      {},
      lines.map((line) => make("p", {}, line)),
    ),
  );
}

function figure(id, value, meaning) {
  return make(
    "p.figure",
    { id, "data-key": id },
    make("strong", {}, value),
    make("span.quiet", {}, meaning),
  );
}
