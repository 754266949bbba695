// What every page shares: menus, parts that load late or refresh, and correcting a post in a list.

import { ask, askJson, complain, onKey, press, send } from "./common.js";

const all = (selector) => [...document.querySelectorAll(selector)];

function closeMenus(except) {
  for (const menu of all(".menu[open]")) menu.open = menu.contains(except);
}
document.addEventListener("click", (event) => closeMenus(event.target));
document.addEventListener("keydown", (event) => event.key === "Escape" && closeMenus(null));

// The second half of a double click would land on whatever the first has brought up.
function ignoreRepeat(event) {
  if (event.detail < 2 || !event.target.closest("button, a[download]")) return;
  event.preventDefault();
  event.stopPropagation();
}
document.addEventListener("click", ignoreRepeat, { capture: true });

for (const menu of all(".switch")) {
  const [field, list] = [menu.querySelector("input"), menu.querySelector("nav")];
  let searching = Promise.resolve();
  async function search(typed) {
    if (typed !== field.value) return;
    const { companies } = await askJson(`/api/companies?search=${encodeURIComponent(typed)}`);
    const links = companies.map(({ company }) => {
      const address = new URL(menu.dataset.address, location);
      address.searchParams.set("company", company.id);
      return Object.assign(document.createElement("a"), { href: address, textContent: company.name });
    });
    list.replaceChildren(...(links.length ? links : ["No company matches."]));
  }
  menu.addEventListener("toggle", () => menu.open && matchMedia("(pointer: fine)").matches && field.focus());
  field.addEventListener("input", () => {
    const typed = field.value;
    searching = searching.then(() => search(typed)).catch((error) => complain(`No search: ${error.message}.`));
  });
  field.addEventListener("keydown", (event) => event.key === "Enter" && searching.then(() => list.querySelector("a")?.click()));
}

document.addEventListener("click", async ({ target }) => {
  if (!target.dataset.copy) return;
  // Browsers keep the clipboard from a page that comes over plain HTTP from another machine.
  getSelection().selectAllChildren(document.querySelector(".query"));
  const copied = await navigator.clipboard?.writeText(target.dataset.copy).then(() => true, () => false);
  target.textContent = copied ? "Copied" : "Now press Ctrl-C";
});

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
    const inUse = () => part.contains(document.activeElement) && part.id === "overview";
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
  const cancelled = form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm));
  if (cancelled) return event.preventDefault();
  if (form.method === "post") form.ariaBusy = "true";
  if (!form.matches(".correct")) return;
  event.preventDefault();
  const row = form.closest("li");
  try {
    const reply = await send("/label?part", [...new FormData(form), ["label", event.submitter.value]]);
    if (row.contains(document.activeElement)) row.focus({ preventScroll: true });
    row.querySelector(".judgement").replaceChildren(...reply.querySelectorAll("body > :not(template)"));
    complain(null);
  } catch (error) {
    form.ariaBusy = null;
    complain(`The label was not stored: ${error.message}.`);
  }
});
// A page that the Back button brings out of the browser's memory may no longer show what is stored.
addEventListener("pageshow", (event) => event.persisted && location.reload());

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
  next?.focus();
  return next ?? press(key, row);
});
