// Answers wait in the browser's storage until the server has acknowledged them, so a dropped
// connection or a closed tab loses none. They go in order, and sending one twice is harmless.

import { api, Refused } from "./shared.js";

const KEY = `empcurate outbox ${location.pathname}`;

export const waiting = () => JSON.parse(localStorage.getItem(KEY) ?? "[]");
const store = (messages) => localStorage.setItem(KEY, JSON.stringify(messages));

export function post(route, body) {
  store([...waiting(), { id: Math.random(), route, body }]);
}

/** Send all that waits. Throws if the server cannot be reached. */
export async function flush(onRefusal) {
  for (let message; (message = waiting()[0]); ) {
    try {
      const answer = await api(message.route, message.body);
      if (!answer.saved) onRefusal(answer.detail);
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      onRefusal(error.message);
    }
    store(waiting().filter((other) => other.id !== message.id));
  }
}
