// The query stands in the address's fragment, so that links, reloads and the back button keep it.

import { card } from "./card.js";
import { api, byId, element, Refused, say, showLatest } from "./shared.js";

const EMPTY = { search: "", filters: [], split: "", sort: "", descending: false, edited: false, offset: 0 };
const PATIENCE = 120; // seconds, for a search of a very large table

let folder;
let query;
let latest = 0; // request, whose answer alone is shown

const address = (to) => `#${encodeURIComponent(JSON.stringify(to))}`;
const go = (changes) => (location.hash = address({ ...query, offset: 0, ...changes }));
const option = (value, text = value) => element("option", { value }, text);
const count = (number) => number.toLocaleString("en");
const isReason = (filter) => query.table === "rejects" && filter.column === "reason" && filter.test === "is";

function fromAddress() {
  const table = (folder.tables.find((each) => ["sft", "mix", "verified"].includes(each.name) && each.rows) ?? folder.tables[0]).name;
  try {
    return { ...EMPTY, table, ...JSON.parse(decodeURIComponent(location.hash.slice(1))) };
  } catch {
    return { ...EMPTY, table };
  }
}

function renderControls(table) {
  const tab = ({ name, rows }) =>
    element("a", { href: address({ table: name }), ariaCurrent: name === query.table ? "page" : null }, `${name} `, element("small", {}, count(rows)));
  byId("tables").replaceChildren(...folder.tables.map(tab));
  const reasons = folder.reasons.map(({ reason, rows }) => option(reason, `${reason} (${count(rows)})`));
  byId("reason").replaceChildren(option("", "Any reason"), ...reasons);
  byId("reason").value = query.filters.find(isReason)?.value ?? "";
  byId("reason").hidden = query.table !== "rejects";
  byId("edited").parentElement.hidden = query.table === "rejects";
  byId("split").hidden = !table.has_test;
  const orders = table.columns.flatMap((name) => [option(`+${name}`, `${name}, lowest first`), option(`-${name}`, `${name}, highest first`)]);
  byId("sort").replaceChildren(option("+", "Stored order"), ...orders);
  byId("sort").value = (query.descending ? "-" : "+") + query.sort;
  byId("column").replaceChildren(...table.columns.map((name) => option(name)));
  [byId("search").value, byId("split").value, byId("edited").checked] = [query.search, query.split, query.edited];
  const chip = (filter) => {
    const onclick = () => go({ filters: query.filters.filter((other) => other !== filter) });
    return element("button", { type: "button", className: "chip", title: "Remove", onclick }, `${filter.column} ${filter.test} ${filter.value} ×`);
  };
  byId("filters").replaceChildren(...query.filters.filter((filter) => !isReason(filter)).map(chip));
}

function renderRows(table, { total, rows, gone }) {
  const linkTo = ({ table, column, value }) => address({ table, filters: [{ column, test: "is", value }] });
  const name = query.table;
  const change = ({ id, version }, edit) => api("edit", { table: name, id, version, ...edit }, PATIENCE);
  byId("rows").replaceChildren(...[...gone, ...rows].map((row) => card(row, { linkTo, change })));
  showLatest(byId("rows"));
  const end = query.offset + rows.length;
  const canGoOn = query.offset + folder.page <= folder.most_skipped;
  const notes = [
    rows.length ? `Rows ${count(query.offset + 1)} to ${count(end)} of ${count(total)}.` : "No row matches.",
    end < total && !canGoOn && "To see later ones, search, filter or sort the other way.",
    table.stale && "This table is stale: its input has changed, so run its step again.",
    table.outdated && `${table.outdated} edited row(s) have changed since; tick “Edited rows” to see them.`,
  ];
  say("found", notes.filter(Boolean).join(" "));
  byId("previous").hidden = !query.offset;
  byId("next").hidden = end >= total || !canGoOn;
}

async function load() {
  const request = ++latest;
  say("found", "Searching…");
  try {
    folder = await api("tables");
    query = fromAddress();
    const table = folder.tables.find(({ name }) => name === query.table) ?? { columns: [] };
    say("folder", folder.name);
    renderControls(table);
    const page = await api("rows", query, PATIENCE);
    if (request !== latest) return;
    say("problem", "");
    renderRows(table, page);
    scrollTo(0, 0);
  } catch (error) {
    if (request !== latest) return;
    say("found", "");
    byId("rows").replaceChildren();
    say("problem", error instanceof Refused ? error.message : "Cannot reach the server. Is `empcurate browse` still running? Trying again…");
    if (!(error instanceof Refused)) setTimeout(() => request === latest && load(), 3000);
  }
}

byId("query").onsubmit = (event) => {
  event.preventDefault();
  const [column, test, value] = ["column", "test", "value"].map((id) => byId(id).value);
  const added = byId("new-filter").hidden || !value ? [] : [{ column, test, value }];
  [byId("new-filter").hidden, byId("value").value] = [true, ""];
  go({ search: byId("search").value, filters: [...query.filters, ...added] });
};
byId("reason").onchange = ({ target: { value } }) =>
  go({ filters: [...query.filters.filter((filter) => !isReason(filter)), ...(value ? [{ column: "reason", test: "is", value }] : [])] });
byId("split").onchange = ({ target }) => go({ split: target.value });
byId("sort").onchange = ({ target: { value } }) => go({ sort: value.slice(1), descending: value[0] === "-" });
byId("edited").onchange = ({ target }) => go({ edited: target.checked });
byId("add-filter").onclick = () => (byId("new-filter").hidden = !byId("new-filter").hidden);
byId("previous").onclick = () => go({ offset: Math.max(0, query.offset - folder.page) });
byId("next").onclick = () => go({ offset: query.offset + folder.page });
onhashchange = load;
load();
