// Talking to the daemon, and listening to the keyboard.

const trouble = document.getElementById("trouble");

async function fetched(url, options) {
  const reply = await fetch(url, options).catch(() => {
    throw new Error("the daemon cannot be reached");
  });
  if (reply.status === 401) throw new Error("you have been signed out; reload the page");
  if (!reply.ok) {
    const { error = `the daemon answered ${reply.status}` } = await reply.json().catch(() => ({}));
    throw Object.assign(new Error(error), { status: reply.status });
  }
  return reply;
}

/** The reply as a document. Its markup is the server's, which has escaped all that came from a post. */
export async function ask(url, options) {
  return new DOMParser().parseFromString(await (await fetched(url, options)).text(), "text/html");
}

export async function askJson(url) {
  return (await fetched(url)).json();
}

/** Sends a form's fields. `label` is "true", "false", or "null" for none. */
export function send(url, fields) {
  return ask(url, { method: "POST", body: new URLSearchParams(fields), keepalive: true });
}

export function complain(message) {
  trouble.textContent = message ?? "";
  trouble.hidden = !message;
}

/** Single keys, except while typing or in a menu. One that is held down counts once. */
export function onKey(handle) {
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea, select")) return;
    if (document.querySelector(".menu[open]") || (event.repeat && !"jk".includes(event.key))) return;
    if (handle(event.key.toLowerCase())) event.preventDefault();
  });
}

export function press(key, ...places) {
  const buttons = places.flatMap((place) => [...(place?.querySelectorAll("[data-key]") ?? [])]);
  const button = buttons.find((each) => each.dataset.key === key);
  button?.click();
  return button;
}
