// An answer never waits for the daemon: the next questions are already here, and labels are sent behind them, in order.

import { ask, complain, onKey, press, send } from "./common.js";

const FETCH_AT = 3;
const REMEMBERED = 1000;
const SAID = { true: "Labelled related.", false: "Labelled unrelated.", null: "Skipped." };

const byId = (id) => document.getElementById(id);
const [queue, progress, company] = [byId("questions"), document.querySelector("progress"), byId("review").dataset.company];
// The sitting outlasts a reload. It holds no text, so that a deleted post does not live on in the browser.
const sitting = `sitting ${company}`;
const done = JSON.parse(sessionStorage.getItem(sitting)) ?? [];
let sending = Promise.resolve();
let unsent = 0;
let undoing = false;
let fetching = false;
let exhausted = !queue.children.length;

function show(said) {
  sessionStorage.setItem(sitting, JSON.stringify(done.filter((each) => each.stored)));
  const hadFocus = queue.contains(document.activeElement) || document.activeElement === document.body;
  [...queue.children].forEach((card, place) => (card.hidden = place > 0));
  if (said && hadFocus) queue.firstElementChild?.focus({ preventScroll: true });
  byId("waiting").hidden = exhausted || queue.children.length > 0;
  byId("finished").hidden = !exhausted || queue.children.length > 0;
  byId("undo").disabled = !done.length;
  const labels = done.filter((each) => each.label !== "null").length;
  byId("count").textContent = progress.value = labels;
  byId("goal").textContent = labels < progress.max ? `of ${progress.max} labels` : "labels, enough for a sitting";
  const accuracy = byId("standing").querySelector(".figure")?.textContent;
  byId("brief").textContent = `${labels} of ${progress.max} labels` + (accuracy ? ` · ${accuracy} accurate` : "");
  if (said) byId("last").textContent = said;
}

function take(reply) {
  byId("standing").replaceChildren(reply.getElementById("latest").content);
  complain(null);
  return [...(reply.getElementById("questions")?.children ?? [])];
}

function inTurn(work) {
  unsent += 1;
  sending = sending.then(work).finally(() => (unsent -= 1));
}

function answer(card, label) {
  const entry = { key: card.dataset.post, label, stored: label === "null" };
  done.push(entry);
  card.remove();
  if (!entry.stored) {
    inTurn(async () => {
      try {
        take(await send("/label?part", { company, key: entry.key, label }));
        entry.stored = true;
        show();
      } catch (error) {
        complain(`The label was not stored: ${error.message}.`);
        done.splice(done.indexOf(entry), 1);
        queue.prepend(card);
        show("Not stored.");
      }
    });
  }
  show(SAID[label]);
  refill();
}

/** Nothing changes on the screen, and no answer is taken, until the daemon has done it. */
function undo() {
  const entry = done.at(-1);
  undoing = true;
  show("Undoing…");
  inTurn(async () => {
    let said = "Undone.";
    try {
      if (done.includes(entry)) {
        const cards = take(await send("/review/undo", { company, key: entry.key, label: entry.label }));
        done.pop();
        queue.prepend(...cards);
        if (!cards.length) said = "Undone. Someone else’s label on it stands.";
      }
    } catch (error) {
      complain(`That was not undone: ${error.message}.`);
      if (error.status === 400) done.pop(); // the post is gone, and must not block earlier answers
      said = "Not undone.";
    }
    undoing = false;
    show(said);
  });
}

async function refill() {
  if (fetching || queue.children.length >= FETCH_AT) return;
  fetching = true;
  const seen = () => [...done.map((each) => each.key), ...[...queue.children].map((card) => card.dataset.post)];
  try {
    await sending;
    const body = JSON.stringify({ company, without: seen().slice(-REMEMBERED) });
    const fresh = take(await ask("/review/more", { method: "POST", body }));
    exhausted = !fresh.length;
    queue.append(...fresh.filter((card) => !seen().includes(card.dataset.post)));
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
  if (!undoing) answer(button.closest("article"), button.value || "null");
});
byId("undo").addEventListener("click", () => undoing || undo());
onKey((key) => press(key, queue.firstElementChild, byId("undo").parentElement));
addEventListener("beforeunload", (event) => unsent && event.preventDefault());
// Judging again must see every label that has been given.
document.querySelector("[action='/rejudge']").addEventListener("submit", (event) => {
  event.preventDefault();
  if (!event.target.ariaBusy) sending.then(() => event.target.submit());
});

for (const card of [...queue.children]) {
  if (done.some((each) => each.key === card.dataset.post)) card.remove();
}
show();
if (!exhausted) refill();
