import * as outbox from "./outbox.js";
import { api, byId, contentOf, element, Refused } from "./shared.js";

const NAME = `empcurate name ${location.pathname}`;
const PAUSES = {
  preparing: ["Getting the next batch ready", "This page carries on by itself."],
  waiting: ["Waiting for the others", "You have done all you can for now. This page carries on by itself."],
  done: ["All done", "Thank you. You can close this page."],
  offline: ["Cannot reach the server", "Your answers are kept in this browser, and are sent once it is back."],
};

const task = await api("task");
let name = null;
let queue = []; // the item on screen, then the ones held ready
let answered = []; // in this batch, for undo
let skipped = [];
let status = { state: "preparing" };
let offline = false;
let shown = null;
let changes = 0; // tells whether the queue moved while a request was under way
let syncing = false;

function render() {
  const item = queue[0];
  byId("item").hidden = !item;
  byId("pause").hidden = Boolean(item);
  if (item && item.id !== shown) {
    byId("content").replaceChildren(...contentOf(item));
    byId("content").querySelector(".history")?.scrollTo(0, 1e6);
    byId("note").value = item.note ?? "";
    byId("note-box").hidden = !item.note;
  }
  shown = item?.id;
  const [title, text] = PAUSES[offline ? "offline" : status.state] ?? PAUSES.preparing;
  say("pause-title", title);
  say("pause-text", status.state === "waiting" && !offline ? `${text} Labels still to come: ${status.lacking}.` : text);
  byId("revisit").hidden = !status.skipped;
  byId("undo").disabled = !answered.length;
  byId("skip").disabled = byId("add-note").disabled = !item;
  const total = (status.done ?? 0) + (status.left ?? 0);
  Object.assign(byId("progress"), { max: total || 1, value: total ? status.done : Number(status.state === "done") });
  say("count", total ? `${status.done} of ${total}` : "");
  say("saving", offline ? `Offline, with ${outbox.waiting().length} to send` : "");
}

/** Leaves unchanged text alone, so that a screen reader does not repeat it. */
function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

async function sync() {
  if (syncing || !name || status.state === "done") return;
  syncing = true;
  const before = changes;
  try {
    await outbox.flush((reason) => say("problem", reason));
    const fresh = await api("next", { name, skipped });
    offline = false;
    if (before === changes) {
      // The item on screen stays there: it must not change under a key that is on its way down.
      const current = fresh.batch === status.batch ? queue.slice(0, 1) : [];
      if (fresh.batch !== status.batch) answered = [];
      queue = [...current, ...fresh.items.filter((item) => item.id !== current[0]?.id)];
      status = fresh;
    }
  } catch (error) {
    if (error instanceof Refused) askName("Please choose another name.");
    else offline = true;
  }
  syncing = false;
  render();
  if (before !== changes) sync();
}

function changed() {
  changes += 1;
  say("problem", "");
  render();
  sync();
}

function answer(label) {
  const item = queue.shift();
  if (!item) return;
  const note = byId("note").value.trim();
  outbox.post("label", { name, item: item.id, label, note });
  answered.push({ ...item, note });
  changed();
}

function undo() {
  const item = answered.pop();
  if (!item) return;
  outbox.post("undo", { name, item: item.id });
  queue.unshift(item);
  changed();
}

function skip() {
  if (!queue.length) return;
  skipped.push(queue.shift().id);
  changed();
}

function addNote() {
  byId("note-box").hidden = false;
  byId("note").focus();
}

function askName(problem = "") {
  name = null;
  say("problem", problem);
  byId("welcome").hidden = false;
  byId("work").hidden = byId("who").hidden = true;
  byId("name").focus();
}

function start(chosen) {
  [name, queue, answered, skipped] = [chosen, [], [], []];
  localStorage.setItem(NAME, name);
  say("who", name);
  byId("welcome").hidden = true;
  byId("work").hidden = byId("who").hidden = false;
  document.activeElement.blur();
  changed();
}

for (const node of document.querySelectorAll("[data-question]")) node.textContent = task.question;
for (const node of document.querySelectorAll("[data-guideline]")) node.textContent = task.guideline;
const keys = { u: undo, s: skip, c: addNote };
for (const { value, label, key } of task.choices) {
  keys[key] = () => answer(value);
  const hint = element("kbd", { ariaHidden: "true" }, key.toUpperCase());
  // The second half of a double click would label an item that nobody has read.
  const onclick = (event) => event.detail < 2 && answer(value);
  byId("choices").append(element("button", { className: `choice ${value}`, ariaKeyShortcuts: key, onclick }, `${label} `, hint));
}
byId("undo").onclick = undo;
byId("skip").onclick = skip;
byId("add-note").onclick = addNote;
byId("who").onclick = () => askName();
byId("revisit").onclick = () => {
  skipped = [];
  changed();
};
byId("welcome").onsubmit = (event) => {
  event.preventDefault();
  start(byId("name").value.trim());
};
document.onkeydown = (event) => {
  const action = keys[event.key?.toLowerCase()];
  if (event.target === byId("note")) {
    if (event.key === "Enter" || event.key === "Escape") byId("note").blur();
  } else if (name && action && !(event.repeat || event.ctrlKey || event.metaKey || event.altKey)) {
    event.preventDefault();
    action();
  }
};
setInterval(sync, 1000);
if (localStorage.getItem(NAME)) start(localStorage.getItem(NAME));
else askName();
