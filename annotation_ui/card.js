// One row of `browse`: to read, and to correct.

import { chat, element, once, prose, Refused, showLatest } from "./shared.js";

const isMessages = (value) => Array.isArray(value) && value.length > 0 && value.every((each) => typeof each?.content === "string");
const heading = (name) => element("h3", {}, name.replaceAll("_", " "));
const button = (text, action, className = "") => element("button", { type: "button", className, onclick: once(action) }, text);

function text(value) {
  if (typeof value === "number") return String(Number(value.toPrecision(Number.isInteger(value) ? 21 : 4)));
  if (Array.isArray(value)) return value.map(text).join(value.some((each) => typeof each === "object") ? "\n" : "; ");
  if (value && typeof value === "object") {
    return Object.entries(value).filter(([, each]) => each !== null).map(([name, each]) => `${name}: ${text(each)}`).join(", ");
  }
  return String(value ?? "");
}

function field(name, value) {
  if (value === null || value === undefined || value === "") return null;
  return element("div", {}, heading(name), isMessages(value) ? chat(value) : prose(text(value)));
}

function reading(row) {
  const rest = { ...row.fields };
  const take = (name, label = name) => {
    const value = rest[name];
    delete rest[name];
    return field(label, value);
  };
  const side = (prefix, label) =>
    element("div", { className: `side ${prefix ? "rejected" : "chosen"}` }, take(`${prefix}response`, label), take(`${prefix}trace`, "trace"));
  const isPair = "rejected_response" in rest;
  const parts = [row.turns && take(row.turns, "conversation"), take("document")];
  if (isPair) parts.push(element("div", { className: "pair" }, side("", "chosen"), side("rejected_", "rejected")));
  else if (row.reply) parts.push(element("div", { className: "side chosen" }, take(row.reply)));
  const shown = row.reply || row.turns ? row.shown : Object.keys(rest);
  parts.push(element("div", { className: "facts" }, ...shown.map((name) => take(name))));
  const others = Object.entries({ ...rest, ...row.built }).map(([name, value]) => field(name, value)).filter(Boolean);
  if (others.length) parts.push(element("details", {}, element("summary", {}, "Other columns"), ...others));
  return parts;
}

/** A control for a value, and a function that reads it back. */
function control(name, value) {
  const plain = (label, content) => {
    const area = element("textarea", { value: content, dir: "auto", rows: 3 });
    const untouched = area.value; // which has the browser's own line ends
    return [element("label", {}, label.replaceAll("_", " "), area), () => (area.value === untouched ? content : area.value)];
  };
  if (isMessages(value)) {
    const turns = value.map((turn) => plain({ user: "seeker", assistant: "supporter" }[turn.role] ?? turn.role, turn.content));
    return [element("div", {}, ...turns.map(([node]) => node)), () => value.map((turn, n) => ({ ...turn, content: turns[n][1]() }))];
  }
  const isText = typeof value === "string" || value === null;
  const [node, read] = plain(isText ? name : `${name}, as JSON`, isText ? (value ?? "") : JSON.stringify(value));
  return [node, () => (isText ? read() || (value === "" ? "" : null) : JSON.parse(read()))];
}

function form(row, save, cancel) {
  const controls = row.editable.map((name) => [name, ...control(name, row.fields[name])]);
  const first = [row.reply ?? row.turns, "rejected_response", "trace"];
  const nodes = (wanted) => controls.filter(([name]) => wanted(name)).map(([, node]) => node);
  const changes = () =>
    Object.fromEntries(controls.map(([name, , read]) => [name, read()]).filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(row.fields[name])));
  return [
    row.turns && row.reply && field("conversation", row.fields[row.turns]),
    field("document", row.fields.document),
    ...first.flatMap((wanted) => nodes((name) => name === wanted)),
    element("details", { open: !first[0] }, element("summary", {}, "Other columns"), ...nodes((name) => !first.includes(name))),
    element("div", { className: "row wrap actions" }, button("Save", () => save(changes), "primary"), button("Cancel", cancel)),
  ];
}

function outdated(edit, row, send) {
  const what = { correct: "A correction", drop: "A drop", restore: "A return" }[edit.kind];
  const fields = (values, label) => Object.entries(values).map(([name, value]) => field(`${name}, ${label}`, value));
  return element(
    "div",
    { className: "notice" },
    element("p", { className: "problem" }, `${what} is not applied, as the row has ${row.fields ? "changed" : "gone"} since.`),
    ...fields(edit.was, "then"),
    ...fields(edit.changes, "as corrected"),
    Boolean(row.fields) && edit.kind !== "restore" && button("Apply it anyway", () => send(edit.kind, () => edit.changes, true)),
  );
}

export function card(row, { linkTo, change }) {
  const node = element("article", { className: "card" });
  const problem = element("p", { className: "problem", role: "alert" });
  let isBusy = false;

  function show(...parts) {
    const badges = [row.split === "test" && "test", ...row.state].filter(Boolean);
    const head = element("div", { className: "row wrap quiet" }, element("code", {}, row.id), ...badges.map((x) => element("span", { className: "badge" }, x)));
    node.replaceChildren(head, ...parts.filter(Boolean), problem);
    node.classList.toggle("whole", !row.reply && !row.reason); // a dialogue, which is read from its start
    node.classList.toggle("dropped", row.state.includes("dropped"));
    showLatest(node);
  }

  async function send(action, changes = () => ({}), anyway = false) {
    if (isBusy) return;
    isBusy = true;
    try {
      row = (await change(row, { action, changes: changes(), anyway })).row;
      problem.textContent = "";
      if (row) read();
      else node.remove();
    } catch (error) {
      const cause = error instanceof SyntaxError ? "A value is not valid JSON." : "The server cannot be reached.";
      problem.textContent = `Not saved. ${error instanceof Refused ? error.message : cause}`;
    }
    isBusy = false;
  }

  function read() {
    const canEdit = row.editable && !row.state.includes("dropped");
    const was = Object.entries(row.was ?? {}).map(([name, value]) => field(name, value ?? "(empty)"));
    show(
      row.reason && element("p", { className: "why" }, element("b", {}, row.reason), row.why && `: ${row.why}`, element("small", {}, ` (${row.stage})`)),
      ...(row.outdated ?? []).map((edit) => outdated(edit, row, send)),
      ...(row.fields ? reading(row) : []),
      was.length && element("details", {}, element("summary", {}, "Before the correction"), ...was),
      element(
        "div",
        { className: "row wrap actions" },
        Boolean(canEdit) && button("Edit", () => show(...form(row, (changes) => send("correct", changes), read))),
        Boolean(canEdit) && button("Drop", () => send("drop")),
        Boolean(row.can_restore) && button("Bring back", () => send("restore")),
        Boolean(row.can_undo) && button("Undo", () => send("undo")),
        ...(row.links ?? []).map((link) => element("a", { href: linkTo(link) }, link.label)),
      ),
    );
  }

  read();
  return node;
}
