// What to look at first, each finished ticket with its evidence, and the commands that merge them.

import { byId, make, show, tag } from "./dom.js";
import { link, moreButton, ticketLink, ticketName } from "./place.js";
import { number } from "./words.js";

const LOOKS = {
  check_weakened: ["check weakened", "bad"],
  tests_changed: ["tests changed", "ask"],
  tests_removed: ["tests removed", "ask"],
  kept_both: ["both sides kept", "ask"],
  denied: ["tools refused", "plain"],
  flake: ["flaky check", "plain"],
};
const TONES = { tested: "good", tests_changed: "ask", check_weakened: "bad" };

export function drawLanded(overview) {
  section("looks", overview.looks.map(lookRow), overview.look_count);
  show(byId("landed-name"), overview.done_title);
  section("landed", overview.done.map(doneRow), overview.done_count, "done");
  section("remarks", overview.remarks.map(remarkRow), overview.remark_count);
}

function section(id, rows, count, list = id) {
  byId(`${id}-section`).hidden = count === 0;
  const isPart = rows.length < count;
  show(byId(`${id}-count`), `${isPart ? `${number(rows.length)} of ` : ""}${number(count)}`);
  show(byId(id), rows, isPart && make("li", { "data-key": " more" }, moreButton(list)));
}

const lines = (texts) => texts.map((text) => make("p.detail", {}, text));

function lookRow({ look: { id, kind, text }, title }) {
  return make(
    "li",
    { "data-key": `${kind} ${id}` },
    make("p.name", {}, tag(...LOOKS[kind]), ticketName(id, title)),
    lines(text.split("\n")),
  );
}

function doneRow({ id, title, commit, evidence, state, cost, lines: texts }) {
  return make(
    `li.${TONES[evidence] ?? "plain"}`,
    { "data-key": id },
    make(
      "p.name",
      {},
      make("i.sign", { "data-sign": "●" }),
      ticketName(id, title),
      state && tag(state, "ask"),
      cost && make("span.quiet.cost", {}, cost),
      commit && link({ ticket: id, claim: "" }, make("code", {}, commit), { title: "Read its diff" }),
    ),
    lines(texts),
  );
}

function remarkRow({ id, text, is_trouble: isTrouble }) {
  return make("li", {}, make(isTrouble ? "p.wait" : "p", {}, id && [ticketLink(id), " "], text));
}

export function drawMerging(steps, warning) {
  byId("merge-section").hidden = !steps?.length;
  show(
    byId("merge"),
    warning && make("li", {}, make("p.wait", {}, warning)),
    steps?.map(({ text, commands }) =>
      make("li", {}, make("p", {}, text), commands.length > 0 && make("pre", {}, commands.join("\n"))),
    ),
  );
}
