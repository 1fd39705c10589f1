import { api, byId, contentOf, element, Refused } from "./shared.js";

const SERIES = { auc: "AUC on the labelled rows, cross-validated", stability: "Agreement with the round before (κ)" };
const task = await api("task");
let last = "";

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function chart(curve) {
  if (!curve.some((point) => point.auc !== null)) {
    return [element("p", { className: "quiet" }, "It appears once a few rows of each kind are labelled.")];
  }
  const most = curve.at(-1).labels;
  const x = (labels) => 44 + (labels / most) * 530;
  const y = (value) => 190 - Math.max(0, value) * 175;
  const plot = svg("svg", { viewBox: "0 0 600 230", role: "img", "aria-label": `AUC is ${curve.at(-1).auc} after ${most} labels` });
  for (const value of [0, 0.25, 0.5, 0.75, 1]) {
    plot.append(svg("line", { x1: 44, x2: 574, y1: y(value), y2: y(value) }), svg("text", { x: 18, y: y(value) + 4 }, value));
  }
  const every = Math.ceil(curve.length / 8);
  curve.forEach((point, n) => n % every || plot.append(svg("text", { x: x(point.labels), y: 208 }, point.labels)));
  plot.append(svg("text", { x: 309, y: 226 }, "labelled rows"));
  for (const key of Object.keys(SERIES)) {
    const points = curve.filter((point) => point[key] !== null).map((point) => [x(point.labels), y(point[key])]);
    plot.append(svg("g", { class: key }, svg("polyline", { points }), ...points.map(([cx, cy]) => svg("circle", { cx, cy, r: 4 }))));
  }
  return [plot, ...Object.entries(SERIES).map(([key, text]) => element("span", { className: `legend ${key}` }, text))];
}

function dispute(item) {
  const votes = item.votes.map(({ name, label, note }) => element("li", {}, `${name}: ${label}${note ? ` (${note})` : ""}`));
  const state = item.settled ? "Settled as" : item.verdict ? "The majority says" : "A tie. Settle it as";
  const buttons = task.choices.map(({ value, label }) =>
    element("button", { ariaPressed: String(value === item.verdict), onclick: () => refresh({ item: item.id, label: value }) }, label),
  );
  const ruling = element("div", { className: "row" }, element("span", { className: "quiet" }, state), ...buttons);
  return element("section", { className: "card dispute" }, ...contentOf(item), element("ul", {}, ...votes), ruling);
}

function render(overview) {
  const stages = { round: overview.round ? `Round ${overview.round}` : "First batch", audit: "Audit", preparing: "Training", done: "Done" };
  const figures = {
    Stage: stages[overview.stage],
    "Rows decided": `${overview.decided} of ${overview.size}`,
    "Fleiss' kappa": overview.kappa?.toFixed(2) ?? "not yet",
    Labels: Object.entries(overview.verifiers).map(([name, count]) => `${name}: ${count}`).join(", ") || "none",
  };
  const figure = ([term, value]) => element("div", { className: "card" }, element("dt", {}, term), element("dd", {}, value));
  byId("figures").replaceChildren(...Object.entries(figures).map(figure));
  byId("curve").replaceChildren(...chart(overview.curve));
  const none = element("p", { className: "quiet" }, "None to settle.");
  byId("disputes").replaceChildren(...(overview.disputes.length ? overview.disputes.map(dispute) : [none]));
}

async function refresh(ruling) {
  try {
    if (ruling) await api("settle", ruling);
    const overview = await api("overview");
    if (last !== (last = JSON.stringify(overview))) render(overview);
    byId("problem").textContent = "";
  } catch (error) {
    byId("problem").textContent = error instanceof Refused ? error.message : "The server has stopped or cannot be reached.";
  }
}

setInterval(refresh, 2000);
refresh();
