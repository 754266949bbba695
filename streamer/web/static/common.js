// Talking to the daemon, and listening to the keyboard.

const trouble = document.getElementById("trouble");

/** The reply as a document. Its markup is the server's, which has escaped all that came from a post. */
export async function ask(url, options) {
  const reply = await fetch(url, options).catch(() => {
    throw new Error("the daemon cannot be reached");
  });
  if (reply.status === 401) throw new Error("you have been signed out; reload the page");
  if (!reply.ok) throw new Error((await reply.json().catch(() => ({}))).error ?? `the daemon answered ${reply.status}`);
  return new DOMParser().parseFromString(await reply.text(), "text/html");
}

/** `answer` is "true", "false", or "null" to take a label back. */
export function label(form, answer) {
  const body = new URLSearchParams(new FormData(form));
  body.set("label", answer);
  return ask("/label?part", { method: "POST", body, keepalive: true });
}

export function complain(message) {
  trouble.textContent = message ?? "";
  trouble.hidden = !message;
}

/** Single keys, except while typing. One that is held down counts once. */
export function onKey(handle) {
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea, select")) return;
    if (event.repeat && !"jk".includes(event.key)) return;
    if (handle(event.key.toLowerCase())) event.preventDefault();
  });
}

export function press(key, ...places) {
  const buttons = places.flatMap((place) => [...(place?.querySelectorAll("[data-key]") ?? [])]);
  const button = buttons.find((each) => each.dataset.key === key);
  button?.click();
  return button;
}
