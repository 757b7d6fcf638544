"use strict";
// Whatever a policy or a model wrote enters the page only as text nodes.

function element(tag, children, className = "") {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...[children].flat());
  return made;
}

function folded(summary, fill) {
  const details = element("details", element("summary", summary));
  details.addEventListener("toggle", () => details.append(...fill()), { once: true });
  return details;
}

function titled(title, parts) {
  return parts.length ? [element("h4", title), ...parts] : [];
}

function diff(text) {
  const tags = { "+": "ins", "-": "del" };
  return element("pre", text.split("\n").map((line) => element(tags[line[0]] ?? "span", line || " ")));
}

function conversation({ phase, race, turns }) {
  const fill = () => turns.flatMap(([role, text]) => titled(role, [element("pre", text, role)]));
  return folded([race || phase, element("span", `${turns.length} turns`)], fill);
}

function dayParts(day) {
  const phases = day.conversations.filter((each) => !each.race).map(conversation);
  const races = day.conversations.filter((each) => each.race);
  const forecasts = folded(["forecasts", element("span", `${races.length} races`)], () => races.map(conversation));
  return [
    ...titled("Fees, score-yen", [element("p", day.fees || "none")]),
    ...titled("Revisions offered", day.revisions.map((message) => element("pre", message))),
    ...titled("Program", [day.diff ? diff(day.diff) : element("p", "no change")]),
    ...titled("Notes", day.notes === null ? [] : [element("pre", day.notes || "(deleted)")]),
    ...titled("Failures", day.failures.map((each) => element("pre", `${each.races.join(" ")}\n\n${each.cause}`, "failure"))),
    ...titled("Conversations", races.length ? [...phases, forecasts] : phases),
  ];
}

function dayRow(day) {
  const failed = day.failures.reduce((count, each) => count + each.races.length, 0);
  const marks = [day.summary, day.diff && "program changed", failed && `${failed} failed`].filter(Boolean);
  return folded([element("strong", day.title), element("span", marks.join("; "))], () => dayParts(day));
}

async function unpacked(record) {
  const bytes = Uint8Array.from(atob(document.getElementById(`story-${record}`).textContent), (each) => each.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

async function openStory(button) {
  const [, start, repeat] = button.closest("tr").cells;
  const rows = (await unpacked(button.dataset.record)).map(dayRow);
  document.getElementById("story-title").textContent = `${button.textContent}, from ${start.textContent}, repeat ${repeat.textContent}`;
  document.getElementById("story-record").textContent = `records/${button.dataset.record}.jsonl`;
  document.getElementById("story").replaceChildren(...rows);
  document.querySelector("dialog").showModal();
  if (rows.length) rows[0].open = true;
}

for (const button of document.querySelectorAll("button[data-record]")) {
  const link = `#${button.dataset.record}`;
  button.addEventListener("click", () => {
    history.replaceState(null, "", link);
    openStory(button);
  });
  if (location.hash === link) openStory(button);
}

document.querySelector("dialog").addEventListener("close", () => history.replaceState(null, "", "#Trajectories"));

for (const mark of document.querySelectorAll('svg g[id^="key-"]')) {
  const title = document.createElementNS(mark.namespaceURI, "title");
  title.textContent = document.querySelector(`[data-key="${mark.id.slice(4)}"]`).parentNode.textContent.trim();
  mark.prepend(title);
}
