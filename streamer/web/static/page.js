// What every page shares: menus, parts that load late or refresh, and correcting a post in a list.

import { ask, complain, label, onKey, press } from "./common.js";

const all = (selector) => [...document.querySelectorAll(selector)];

function closeMenus(except) {
  for (const menu of all(".menu[open]")) menu.open = menu.contains(except);
}
document.addEventListener("click", (event) => closeMenus(event.target));

for (const part of all("[data-load]")) {
  ask(part.dataset.load).then(
    (page) => part.replaceWith(page.getElementById(part.id)),
    (error) => (part.textContent = `This could not be loaded: ${error.message}.`),
  );
}

async function keepFresh(part) {
  while (part.dataset.refresh) {
    await new Promise((wake) => setTimeout(wake, part.dataset.refresh * 1000));
    // Replacing it would take the keyboard's place away.
    const inUse = () => part.contains(document.activeElement);
    if (document.hidden || inUse()) continue;
    try {
      const fresh = (await ask(location.href)).getElementById(part.id);
      if (!inUse() && !fresh.isEqualNode(part)) part.replaceWith((part = fresh));
      complain(null);
    } catch (error) {
      complain(`This page is out of date: ${error.message}.`);
    }
  }
}
all("[data-refresh]").forEach(keepFresh);

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) event.preventDefault();
  if (!form.matches(".correct")) return;
  event.preventDefault();
  const row = form.closest("li");
  try {
    const reply = await label(form, event.submitter.value);
    if (row.contains(document.activeElement)) row.focus({ preventScroll: true });
    row.querySelector(".judgement").replaceChildren(...reply.body.children);
    complain(null);
  } catch (error) {
    complain(`The label was not stored: ${error.message}.`);
  }
});

for (const input of all("[data-most]")) {
  input.addEventListener("change", () => {
    const most = Number(input.dataset.most);
    input.setCustomValidity(input.files[0]?.size > most ? `A file is limited to ${most >> 20} MB; split it.` : "");
  });
}

onKey((key) => {
  const rows = all(".posts > li[tabindex]");
  const row = document.activeElement.closest(".posts > li");
  const search = document.querySelector("[role=search] [type=search]");
  const next = { j: rows[rows.indexOf(row) + 1], k: rows[rows.indexOf(row) - 1], "/": search }[key];
  if (key === "escape") closeMenus(null);
  next?.focus();
  return next ?? press(key, row);
});
