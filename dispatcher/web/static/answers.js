// The three cards at the top: what is done, what needs a person, and what it cost.

import { byId, make, show } from "./dom.js";
import { KINDS } from "./needs.js";
import { clock, counted, duration, joined, money, number } from "./words.js";

const CLOSED = ["closed", "archived", "cancelled"];

export function drawAnswers(overview, now) {
  show(byId("answers"), done(overview), needed(overview), cost(overview, now));
}

function card(id, title, [value, scope], ...details) {
  return make(
    "section.card.answer",
    { id, "aria-label": title },
    make("h2", {}, title),
    make("p.value", {}, make("strong", {}, value), " ", scope && make("span", {}, scope)),
    details,
  );
}

// `parts` are [tone, amount].
export function meter(whole, parts) {
  const bars = parts.map(([tone, amount]) =>
    make(`i.${tone}`, { "--share": amount / (whole || 1) }),
  );
  return make("span.meter", {}, bars);
}

function done({ progress: { counts, whole, finished_elsewhere: earlier }, runs }) {
  const sum = (...statuses) => statuses.reduce((total, status) => total + (counts[status] ?? 0), 0);
  const parts = [
    ["good", sum("done"), ""],
    ["plain", sum(...CLOSED), "closed"],
    ["live", sum("claimed"), "under way"],
    ["bad", sum("parked"), "parked"],
    ["ask", sum("blocked"), "blocked"],
    ["none", sum("open"), "open"],
  ];
  const all = parts.reduce((total, [, count]) => total + count, 0);
  const branch = runs.at(-1)?.branch;
  const scope = `of ${counted(all, "ticket")}${whole ? "" : " and epics"}`;
  const rest = parts.map(([, count, name]) => name && count > 0 && `${number(count)} ${name}`);
  return card(
    "done",
    "Done",
    [number(sum("done")), scope],
    meter(all, parts),
    make("p.quiet", {}, joined(rest, branch && `branch ${branch}`)),
    earlier > 0 && make("p.quiet", {}, `Not counted: ${number(earlier)} finished outside warp.`),
  );
}

function needed({ needs, need_count: count }) {
  const kinds = [...Map.groupBy(needs, ({ need }) => need.kind)];
  const parts = kinds.map(([kind, each]) => KINDS[kind].counted(each.length));
  const more = count > needs.length && `${number(count - needs.length)} more`;
  const node = card(
    "needed",
    "Needs you",
    count ? [number(count), count === 1 ? "ticket" : "tickets"] : ["Nothing"],
    make("p.quiet", {}, count ? joined(parts, more) : "No questions, and nothing is parked."),
  );
  node.classList.toggle("calling", count > 0);
  return node;
}

function cost({ spent, attempts, runs }, now) {
  const shown = runs.filter((run) => !run.ended_at || run === runs.at(-1));
  const inTokens = !spent.cost_usd && spent.tokens_used > 0;
  const value = inTokens ? number(spent.tokens_used) : spent.cost_usd ? money(spent.cost_usd) : "–";
  const scope = `${inTokens ? "tokens " : ""}over ${counted(attempts, "attempt")}`;
  return card(
    "cost",
    "Cost",
    [value, scope],
    shown.map((run) => runLines(run, spent.cost_usd, shown.length > 1, now)),
    value === "–" && attempts > 0 && make("p.quiet", {}, "No attempt has reported its cost."),
  );
}

function runLines(run, total, isOneOfSeveral, now) {
  const budgets = [
    [run.cost_usd, run.max_cost, money],
    [run.tokens_used, run.max_tokens, (count) => counted(count, "token")],
  ].filter(([, most]) => most !== null);
  const spent = budgets.length
    ? budgets.map(([used, most, unit]) => `${unit(used)} of ${unit(most)}`)
    : run.cost_usd > 0 && money(run.cost_usd) !== money(total) && money(run.cost_usd);
  const when = run.ended_at
    ? `run ended ${clock(run.ended_at)}`
    : `run began ${clock(run.started_at)}`;
  return make(
    "div.run",
    { "data-key": run.name },
    budgets.map(([used, most]) => meter(most, [[used < 0.9 * most ? "live" : "ask", used]])),
    make("p.quiet", {}, joined(isOneOfSeveral && run.name, spent, when)),
    make("p.wait", {}, waiting(run, now)),
  );
}

// A run that was killed never says that its wait is over.
function waiting({ waiting_for: cause, waiting_until: until }, now) {
  if (!until) return cause && `Waiting: ${cause}`;
  const left = Date.parse(until) - now;
  return left > 0 && `Waiting: ${cause} until ${clock(until)} (${duration(left)})`;
}
