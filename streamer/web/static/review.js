// Review never waits for the daemon: the next questions are already here, and labels are sent behind them, in order.

import { ask, complain, label, onKey, press } from "./common.js";

const FETCH_AT = 3;
const REMEMBERED = 1000;
const SAID = { true: "Labelled related.", false: "Labelled unrelated.", skip: "Skipped." };

const byId = (id) => document.getElementById(id);
const queue = byId("questions");
const progress = document.querySelector("progress");
const done = [];
let sending = Promise.resolve();
let unsent = 0;
let fetching = false;
let exhausted = !queue.children.length;

function show(said) {
  const hadFocus = queue.contains(document.activeElement) || document.activeElement === document.body;
  [...queue.children].forEach((card, place) => (card.hidden = place > 0));
  if (said && hadFocus) queue.firstElementChild?.focus({ preventScroll: true });
  byId("waiting").hidden = exhausted || queue.children.length > 0;
  byId("finished").hidden = !exhausted || queue.children.length > 0;
  byId("undo").disabled = !done.length;
  const labels = done.filter((each) => each.answer !== "skip").length;
  byId("count").textContent = progress.value = labels;
  byId("goal").textContent = labels < progress.max ? `of ${progress.max} labels` : "labels, enough for a sitting";
  if (said) byId("last").textContent = said;
}

function send(card, answer, onFailure) {
  unsent += 1;
  sending = sending
    .then(() => label(card.querySelector("form"), answer))
    .then(() => complain(null), onFailure)
    .finally(() => (unsent -= 1));
}

function answer(card, given) {
  const entry = { card, answer: given };
  done.push(entry);
  card.remove();
  if (given !== "skip") {
    send(card, given, (error) => {
      complain(`The label was not stored: ${error.message}.`);
      if (done.includes(entry)) queue.prepend(done.splice(done.indexOf(entry), 1)[0].card);
      show("Not stored.");
    });
  }
  show(SAID[given]);
  refill();
}

function undo() {
  const { card, answer: given } = done.pop();
  queue.prepend(card);
  if (given !== "skip") send(card, "null", (error) => complain(`The label still stands: ${error.message}.`));
  show("Undone.");
}

async function refill() {
  if (fetching || queue.children.length >= FETCH_AT) return;
  fetching = true;
  try {
    await sending;
    const cards = [...done.map((each) => each.card), ...queue.children];
    const without = cards.slice(-REMEMBERED).map((card) => card.dataset.post);
    const body = JSON.stringify({ company: byId("review").dataset.company, without });
    const reply = await ask("/review/more", { method: "POST", body });
    const fresh = [...reply.getElementById("questions").children];
    exhausted = !fresh.length;
    queue.append(...fresh);
    byId("standing").replaceChildren(reply.getElementById("latest").content);
  } catch (error) {
    complain(`No more questions could be fetched: ${error.message}.`);
    setTimeout(refill, 3000);
  }
  fetching = false;
  show();
}

queue.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  event.preventDefault();
  answer(button.closest("article"), button.value || "skip");
});
byId("undo").addEventListener("click", undo);
onKey((key) => press(key, queue.firstElementChild, byId("undo").parentElement));
addEventListener("beforeunload", (event) => unsent && event.preventDefault());
// Judging again must see every label that has been given.
document.querySelector("[action='/rejudge']").addEventListener("submit", (event) => {
  event.preventDefault();
  sending.then(() => event.target.submit());
});
