// What both pages use. Text only ever enters the page as text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** The server understood the request and will never accept it. Any other failure may pass. */
export class Refused extends Error {}

export async function api(route, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${route}`, { ...(body && post), signal: AbortSignal.timeout(10000) });
  if (response.status === 409 || response.status === 422) {
    const { detail } = await response.json();
    throw new Refused(typeof detail === "string" ? detail : "The server did not accept that.");
  }
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.json();
}

export function contentOf(item) {
  return Object.entries(item.content).flatMap(([heading, text]) =>
    heading === "text"
      ? [element("p", { className: "statement" }, text)]
      : [element("h3", {}, heading), element("p", { className: `passage ${heading === "conversation" ? "history" : ""}` }, text)],
  );
}
