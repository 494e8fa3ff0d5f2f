// Makes a flame graph interactive. The file draws its widest frames itself; the data element
// holds those and the narrower ones, which are drawn here when a zoom makes room for them.
(function () {
  "use strict";

  const byId = (id) => document.getElementById(id);
  const svg = document.documentElement;
  const data = JSON.parse(byId("data").textContent);
  const labels = data.labels.map(([name, brief, place, total, leftOut, leftOutSelf]) => (
    { name, brief: brief || name, place, total, leftOut, leftOutSelf, matches: false }));
  const frames = linkFrames(data.frames);
  const root = frames[0];
  const firstHeight = Number(svg.getAttribute("height"));
  let extraRows = 0;
  let focus = root;
  let pattern = "";
  let ignoreCase = false;

  // Rows come depth first, so a frame's parent is the latest one of the depth above.
  function linkFrames(rows) {
    const path = [];
    return rows.map(([depth, label, start, total, self, samples, fill, before]) => {
      const parent = depth > 0 ? path[depth - 1] : null;
      const frame = { depth, label: labels[label], start, total, self, samples, fill, before,
        parent, leftOut: total - self, element: null };
      if (parent) parent.leftOut -= total;
      path[depth] = frame;
      return frame;
    });
  }

  function scaled(value, step, units) {
    let unit = 0;
    for (; value >= 999.5 && unit + 1 < units.length; unit++) value /= step;
    const decimals = unit === 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    return `${value.toFixed(decimals)} ${units[unit]}`;
  }

  function amount(weight) {
    const value = weight / 10 ** data.decimals;
    if (data.scale === "time") return scaled(value, 1000, ["ns", "us", "ms", "s"]);
    if (data.scale === "bytes") return scaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
    const digits = value.toLocaleString("en-US", { maximumFractionDigits: data.decimals });
    return `${digits} ${data.unit}`;
  }

  const percent = (part, whole) => `${(whole > 0 ? 100 * part / whole : 0).toFixed(2)}%`;

  function change(frame) {
    if (frame.before === 0) return "new";
    const sign = frame.total < frame.before ? "" : "+";
    const rise = percent(frame.total - frame.before, frame.before);
    return `was ${amount(frame.before)}, ${sign}${rise}`;
  }

  function figures(frame) {
    const parts = [amount(frame.total)];
    if (data.counts) parts.push(`${frame.samples.toLocaleString("en-US")} samples`);
    parts.push(percent(frame.total, root.total));
    return `(${parts.join(", ")}${data.compares ? `; ${change(frame)}` : ""})`;
  }

  // Shortens a text to fit `width` pixels of the monospace font.
  function fitted(text, width) {
    const room = Math.floor(width / data.column);
    let used = 0;
    let start = "";
    for (const character of text) {
      used += character.codePointAt(0) >= data.firstWide ? 2 : 1;
      if (used > room) return room < 3 ? "" : `${start}..`;
      if (used <= room - 2) start += character;
    }
    return text;
  }

  function append(parent, tag) {
    return parent.appendChild(document.createElementNS(svg.namespaceURI, tag));
  }

  function createElement(frame, index) {
    const element = append(byId("frames"), "g");
    const y = data.rootY + frame.depth * data.rowStep;
    element.setAttribute("data-frame", index);
    append(element, "title").textContent = `${frame.label.name} ${figures(frame)}`;
    const box = append(element, "rect");
    box.setAttribute("y", y);
    box.setAttribute("height", Math.abs(data.rowStep) - 1);
    box.setAttribute("fill", `#${frame.fill}`);
    append(element, "text").setAttribute("y", y + data.baseline);
    return element;
  }

  function drawFrame(frame, x, width, isCaller) {
    const [, box, text] = frame.element.children;
    box.setAttribute("x", x.toFixed(2));
    box.setAttribute("width", width.toFixed(2));
    text.setAttribute("x", (x + data.inset).toFixed(2));
    text.textContent = fitted(frame.label.brief, width - 2 * data.inset);
    frame.element.classList.toggle("caller", isCaller);
    frame.element.classList.toggle("match", frame.label.matches);
  }

  // Keeps the bar of details in sight on a graph taller than the window.
  function placeFooter() {
    const height = firstHeight + extraRows * Math.abs(data.rowStep);
    const view = window.visualViewport;
    const visibleEnd = view ? Math.min(height, view.pageTop + view.height) : height;
    byId("footer").setAttribute("transform", `translate(0 ${visibleEnd - data.footer})`);
  }

  // A zoom can reveal stacks deeper than any in the first picture.
  function makeRoomFor(rows) {
    const added = Math.max(0, rows - data.rows) - extraRows;
    extraRows += added;
    const extra = extraRows * Math.abs(data.rowStep);
    svg.setAttribute("height", firstHeight + extra);
    svg.setAttribute("viewBox", `0 0 ${data.width} ${firstHeight + extra}`);
    if (data.rowStep < 0) {
      byId("frames").setAttribute("transform", `translate(0 ${extra})`);
      window.scrollBy(0, -added * data.rowStep);
    }
    placeFooter();
  }

  function draw() {
    const span = data.width - 2 * data.margin;
    const pixels = span / Math.max(focus.total, 1);
    const callers = new Set();
    for (let frame = focus.parent; frame; frame = frame.parent) callers.add(frame);
    const inside = new Set([focus]);
    let rows = 0;
    frames.forEach((frame, index) => {
      if (inside.has(frame.parent) && frame.total * pixels >= data.narrowest) inside.add(frame);
      const isCaller = callers.has(frame);
      const shown = isCaller || inside.has(frame);
      if (shown && !frame.element) frame.element = createElement(frame, index);
      if (frame.element) frame.element.classList.toggle("hidden", !shown);
      if (!shown) return;
      rows = Math.max(rows, frame.depth + 1);
      const x = isCaller ? 0 : (frame.start - focus.start) * pixels;
      drawFrame(frame, data.margin + x, isCaller ? span : frame.total * pixels, isCaller);
    });
    byId("unzoom").classList.toggle("hidden", focus === root);
    makeRoomFor(rows);
  }

  function zoom(frame) {
    focus = frame;
    draw();
  }

  // The least and the most weight of the stacks with a matching frame. They differ only where
  // frames too narrow for this file could overlap.
  function matchedWeight() {
    const covered = new Set();
    let certain = 0;
    let leftOutCovered = 0;
    let leftOutOpen = 0;
    for (const frame of frames) {
      const above = covered.has(frame.parent);
      if (!above && frame.label.matches) certain += frame.total;
      if (above || frame.label.matches) covered.add(frame);
      if (covered.has(frame)) leftOutCovered += frame.leftOut;
      else leftOutOpen += frame.leftOut;
    }
    const matching = labels.filter((label) => label.matches);
    const sum = (key) => matching.reduce((total, label) => total + label[key], 0);
    // A stack has one leaf, so self weights cannot overlap each other.
    const byLeaves = certain + Math.max(0, sum("leftOutSelf") - leftOutCovered);
    const least = matching.reduce((most, label) => Math.max(most, label.total), byLeaves);
    const most = certain + Math.min(leftOutOpen, sum("leftOut")) + data.unsearchable;
    return [least, Math.min(most, root.total)];
  }

  function search(text) {
    pattern = text;
    let expression = null;
    let result = "";
    try {
      if (text) expression = new RegExp(text, ignoreCase ? "i" : "");
    } catch (error) {
      result = "Not a regular expression";
    }
    for (const label of labels) {
      label.matches = expression !== null && label !== root.label && expression.test(label.name);
    }
    if (expression) {
      const [least, most] = matchedWeight().map((weight) => percent(weight, root.total));
      result = `Matched: ${least}${least === most ? "" : ` to ${most}`}`;
    }
    byId("matched").textContent = result;
    byId("search").classList.toggle("on", expression !== null);
    draw();
  }

  function askForSearch() {
    const text = window.prompt("Search for a regular expression (empty to clear):", pattern);
    if (text !== null) search(text);
  }

  function toggleCase() {
    ignoreCase = !ignoreCase;
    byId("case").classList.toggle("on", ignoreCase);
    search(pattern);
  }

  function showDetails(frame) {
    let text = "";
    if (frame) {
      const own = data.inverted ? "" : `  self ${amount(frame.self)}`;
      const rest = ` ${figures(frame)}${own}  ${frame.label.place}`;
      const room = data.width - 2 * data.margin - rest.length * data.column;
      text = fitted(frame.label.name, Math.max(room, data.width / 4)) + rest;
    }
    byId("details").textContent = text;
  }

  function frameAt(event) {
    const element = event.target.closest("[data-frame]");
    return element ? frames[element.getAttribute("data-frame")] : null;
  }

  function onKey(event) {
    const command = event.ctrlKey || event.metaKey;
    const key = event.key.toLowerCase();
    if ((command && key === "f") || key === "f3" || key === "/") askForSearch();
    else if (command && key === "i") toggleCase();
    else if (key === "escape" && focus !== root) zoom(root);
    else if (key === "escape") search("");
    else return;
    event.preventDefault();
  }

  for (const element of byId("frames").children) {
    frames[element.getAttribute("data-frame")].element = element;
  }
  byId("frames").addEventListener("click", (event) => zoom(frameAt(event) || focus));
  byId("frames").addEventListener("mouseover", (event) => showDetails(frameAt(event)));
  byId("frames").addEventListener("mouseout", () => showDetails(null));
  byId("unzoom").addEventListener("click", () => zoom(root));
  byId("search").addEventListener("click", askForSearch);
  byId("case").addEventListener("click", toggleCase);
  window.addEventListener("keydown", onKey);
  window.addEventListener("scroll", placeFooter);
  window.addEventListener("resize", placeFooter);
  byId("controls").classList.remove("hidden");
  placeFooter();
  const linked = new URLSearchParams(window.location.search).get("s");
  if (linked) search(linked);
}());
