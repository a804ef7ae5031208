// Run inside a report by browser.py. Each measure gives a list of faults, in words.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const box = (element) => element.getBoundingClientRect();
const quoted = (element) => `"${element.textContent.slice(0, 50)}"`;
const figures = () => all(".plot img, .drawing img");

function layoutFaults(smallest, boxes) {
  fold(false);
  scrollTo(0, 0);
  const opening = [...openingScreen(boxes), ...contents()];
  fold(true);
  return [...opening, ...overflow(), ...smallText(smallest)];
}

function fold(open) {
  for (const part of all("details")) {
    part.dataset.open ??= part.open;
    part.open = open || part.dataset.open === "true";
  }
}

function openingScreen(boxes) {
  const parts = [document.querySelector("main > aside")];
  if (!parts[0]) return ["there is no decision"];
  while (parts.length < boxes && parts.at(-1).nextElementSibling?.matches("aside")) {
    parts.push(parts.at(-1).nextElementSibling);
  }
  const late = parts.filter((part) => box(part).bottom > innerHeight);
  return late.map((part) => `${quoted(part)} is below the first screen`);
}

function contents() {
  const links = new Map(all("nav a").map((link) => [link.hash.slice(1), link]));
  const shown = (link) => link?.checkVisibility() && box(link).width && box(link).right <= innerWidth;
  return all("main :is(h2, h3):not(details *)")
    .filter((heading) => !shown(links.get(heading.id)))
    .map((heading) => `the contents lack ${quoted(heading)}`);
}

function overflow() {
  const page = document.documentElement;
  const wide = all("html, .scroll, td, aside, pre").filter((it) => it.scrollWidth > it.clientWidth + 1);
  const hidden = all("td").filter((cell) => !cell.checkVisibility() && /[^–]/.test(cell.textContent));
  return [
    ...wide.map((it) => `${it === page ? "the page" : it.querySelector("img")?.alt ?? quoted(it)} is too wide`),
    ...hidden.map((cell) => `${quoted(cell)} is hidden`),
  ];
}

function drawing(image) {
  const bytes = Uint8Array.from(atob(image.src.split(",")[1]), (letter) => letter.charCodeAt(0));
  const parsed = new DOMParser().parseFromString(new TextDecoder().decode(bytes), "image/svg+xml");
  return parsed.documentElement;
}

function smallText(smallest) {
  return figures().flatMap((image) => {
    if (!image.naturalWidth) return [`${image.alt} does not load`];
    const svg = drawing(image);
    const sizes = all("text", svg).map((text) => text.closest("[font-size]").getAttribute("font-size"));
    const size = (Math.min(...sizes) * box(image).width) / svg.viewBox.baseVal.width;
    return size < smallest ? [`${image.alt} has text of ${size.toFixed(1)} px`] : [];
  });
}

// The text of an image cannot be measured, so each figure is set into the page for a moment.
function crowdedFigures() {
  return figures().flatMap((image) => {
    const svg = document.body.appendChild(drawing(image));
    const [edge, texts] = [box(svg), all("text", svg).filter((text) => text.textContent.trim())];
    const boxes = texts.map(box);
    svg.remove();
    // A line's box is a little taller than its letters.
    const shared = (a, b, from, to) => Math.min(a[to], b[to]) - Math.max(a[from], b[from]);
    const overlap = (a, b) => shared(a, b, "left", "right") > 2 && shared(a, b, "top", "bottom") > 3;
    const cut = (a) =>
      shared(a, edge, "left", "right") < a.width - 2 || shared(a, edge, "top", "bottom") < a.height - 2;
    return texts.flatMap((text, at) => {
      const other = texts[boxes.findIndex((each, index) => index > at && overlap(each, boxes[at]))];
      if (other) return [`In ${image.alt}, ${quoted(text)} overlaps ${quoted(other)}`];
      return cut(boxes[at]) ? [`In ${image.alt}, ${quoted(text)} is cut off`] : [];
    });
  });
}

// MLflow's artifact viewer shows HTML from a blob, in a frame that has no origin.
function frameAsMlflowDoes(html) {
  const frame = document.createElement("iframe");
  frame.sandbox = "allow-scripts";
  frame.style = "position: fixed; inset: 0; width: 100%; height: 100%; border: 0";
  frame.src = URL.createObjectURL(new Blob([html], { type: "text/html" }));
  document.body.append(frame);
  return new Promise((loaded) => frame.addEventListener("load", () => loaded()));
}
