// Replaces the picture with a page that fills the window. The data element holds every graph that
// the page can show, and the address says which one, with what zoom and search.
(function () {
  "use strict";

  const ROW = 18; // pixels
  const COLUMN = 7.25; // a character of the frames' font
  const NARROWEST = 0.4; // a frame that is still drawn
  const NARROWEST_NAMED = 28;
  const CALLERS_IN_VIEW = 3; // rows, after a zoom
  const STYLE = `
    #page { position: absolute; inset: 0; display: flex; flex-direction: column; color: #16181d;
      background: #fdfcfa; font: 13px/18px system-ui, 'DejaVu Sans', sans-serif }
    #page * { box-sizing: border-box }
    header, footer { padding: 8px 12px; background: #f4f2ee; border: solid #dedad2 }
    header { border-width: 0 0 1px; display: flex; flex-wrap: wrap; gap: 6px 16px }
    footer { border-width: 1px 0 0 }
    #heading { flex: 1 1 560px; min-width: 0 }
    #title { line-height: 24px }
    #subtitle, #legend, #keys { color: #5b6270; font-size: 12px }
    #controls { flex: 1 1 640px; display: flex; flex-wrap: wrap; gap: 6px; align-items: center;
      align-content: center }
    button, input { font: inherit; color: inherit; height: 28px; padding: 0 10px; background: #fff;
      border: 1px solid #c9c4ba; border-radius: 6px }
    button:enabled:hover { border-color: #1f5fbf; cursor: pointer }
    button:disabled { opacity: 0.45 }
    button[aria-pressed=true] { background: #1f5fbf; border-color: #1f5fbf; color: #fff }
    #search { flex: 1 1 140px; min-width: 0 }
    #window { flex: 1; min-height: 0; overflow: hidden scroll; padding: 6px 12px; outline: none }
    #graph { position: relative; min-height: 100%; cursor: default; user-select: none }
    #graph, #name, #search {
      font: 12px/${ROW - 1}px ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace }
    .row { position: absolute; left: 0; right: 0; height: ${ROW - 1}px }
    .frame { position: absolute; height: 100%; border-radius: 2px; text-indent: 3px;
      cursor: pointer }
    .frame, #title, #name, #figures { overflow: hidden; white-space: pre; text-overflow: ellipsis }
    .frame:hover, .selected { outline: 1px solid #16181d; z-index: 1 }
    .selected { outline-width: 2px }
    .caller { opacity: 0.55 }
    .match { background: #f27ae0 !important }
    #name { height: 18px; font-weight: bold }
    #figures { min-height: 18px; white-space: pre-wrap }
    @media (max-width: 1400px) { .compares #figures { min-height: 36px } }
    #last { display: flex; flex-wrap: wrap; justify-content: space-between; gap: 0 16px;
      margin-top: 4px }
    #legend span { margin-right: 12px; white-space: nowrap }
    #legend i { display: inline-block; width: 10px; height: 10px; margin-right: 5px;
      border-radius: 50% }
    #matched { color: #a3128f; font-weight: bold }
    #matched:empty { display: none }`;

  const byId = (id) => document.getElementById(id);
  const svg = document.documentElement;
  const data = JSON.parse(byId("data").textContent);
  const names = data.labels.map((forms) => ({ forms, whole: forms[0], brief: forms[1] ?? forms[0] }));
  const graphs = data.graphs.map((graph, index) => (
    { ...graph, subtitle: byId(`subtitle${index || ""}`).textContent }));
  const frameOf = new WeakMap(); // by element
  let state; // what the address says
  let graph;
  let focus; // the frame that has the whole width
  let selected = null; // by the keyboard
  let rows = []; // by depth: the frames to draw, and their element once it has been in sight
  let lastScrolled = 0;
  let isTyping = false;

  // The graphs

  function hashOf(text, seed) {
    let hash = seed;
    for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 16777619);
    return hash >>> 0;
  }

  function readLabel(row) {
    const [name, total, leftOut, leftOutSelf, place = "", fill, before, now, isClear, isSelf] = row;
    return { name: names[name], total, leftOut, leftOutSelf, place, fill,
      change: { before, now, isClear, isSelf }, key: String(hashOf(names[name].whole + place, 1)) };
  }

  // Rows come depth first, so a frame's parent is the latest one of the depth above. A frame's
  // key stands for its path, so a link outlives a new recording into the same file.
  function link(unread) {
    const labels = unread.labels.map(readLabel);
    const path = [];
    const frames = unread.frames.map(([depth, id, total, self, samples, before, isClear, fill]) => {
      const parent = depth > 0 ? path[depth - 1] : null;
      const elder = parent?.children.at(-1);
      const label = labels[id];
      path[depth] = { depth, label, total, self, samples, before, isClear, parent, children: [],
        fill: fill ?? label.fill, start: elder ? elder.start + elder.total : parent?.start ?? 0,
        leftOut: total - self, key: hashOf(label.key, parent?.key ?? 1) };
      parent?.children.push(path[depth]);
      if (parent) parent.leftOut -= total;
      return path[depth];
    });
    Object.assign(unread, { labels, frames, root: frames[0] });
  }

  function isWithin(frame, outer) {
    let at = frame;
    while (at.depth > outer.depth) at = at.parent;
    return at === outer;
  }

  // Figures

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

  function change(now, before, isClear) {
    if (before === 0) return isClear ? "new" : `was ${amount(0)}, within noise`;
    const rise = `${now < before ? "" : "+"}${percent(now - before, before)}`;
    return `was ${amount(before)}, ${rise}${isClear ? "" : ", within noise"}`;
  }

  function figures(frame) {
    const share = (weight) => `${amount(weight)} (${percent(weight, graph.root.total)})`;
    const parts = [share(frame.total)];
    if (data.compares) parts[0] += `, ${change(frame.total, frame.before, frame.isClear)}`;
    if (focus !== graph.root && frame.depth > focus.depth) {
      parts.push(`${percent(frame.total, focus.total)} of the zoom`);
    }
    if (!graph.inverted) parts.push(`self ${share(frame.self)}`);
    if (data.counts) {
      parts.push(`${frame.samples.toLocaleString("en-US")} sample${frame.samples === 1 ? "" : "s"}`);
    }
    const { now, before, isClear, isSelf } = frame.label.change;
    if (now > 0 && (now !== frame.total || before !== frame.before)) {
      const all = `${isSelf ? "self " : ""}in all stacks ${amount(now)}`;
      parts.push(`${all}, ${change(now, before, isClear)}`);
    }
    return [...parts, frame.label.place].filter(Boolean).join(" · ");
  }

  function showDetails(frame) {
    byId("name").textContent = frame.label.name.whole;
    byId("figures").textContent = figures(frame);
  }

  // Searching

  // The least and the most weight of the stacks with a matching frame. They differ only where
  // frames too narrow for this file could overlap.
  function matchedWeight() {
    const covered = new Set();
    let certain = 0;
    let leftOutCovered = 0;
    let leftOutOpen = 0;
    for (const frame of graph.frames) {
      const above = covered.has(frame.parent);
      if (!above && frame.label.matches) certain += frame.total;
      if (above || frame.label.matches) covered.add(frame);
      if (covered.has(frame)) leftOutCovered += frame.leftOut;
      else leftOutOpen += frame.leftOut;
    }
    const matching = graph.labels.filter((label) => label.matches);
    const sum = (key) => matching.reduce((total, label) => total + label[key], 0);
    // A stack has one leaf, so self weights cannot overlap each other.
    const byLeaves = certain + Math.max(0, sum("leftOutSelf") - leftOutCovered);
    const least = matching.reduce((most, label) => Math.max(most, label.total), byLeaves);
    const most = certain + Math.min(leftOutOpen, sum("leftOut")) + graph.unsearchable;
    return [least, Math.min(most, graph.root.total)];
  }

  // Names are full of + ( [ and *, so a text that some name contains is taken as it stands. So is
  // a marker such as [wait: sleep], which as an expression would match nearly everything.
  function matcher() {
    const fold = (text) => (state.ignoreCase ? text.toLowerCase() : text);
    const text = fold(state.search.trim().replace(/^…|(?<=[^.\\])(\.\.|…)$/g, ""));
    const contains = (form) => fold(form).includes(text);
    if (/^\[[^\]]*\]$/.test(text) || names.some((name) => name.forms.some(contains))) return contains;
    const expression = new RegExp(state.search, state.ignoreCase ? "i" : "");
    return (form) => expression.test(form);
  }

  function search() {
    for (const label of graph.labels) label.matches = false;
    if (!state.search.trim()) return "";
    let test;
    try {
      test = matcher();
    } catch (error) {
      return "In no name, and not a regular expression";
    }
    for (const label of graph.labels.slice(1)) label.matches = label.name.forms.some(test);
    const [least, most] = matchedWeight().map((weight) => percent(weight, graph.root.total));
    return `Matched: ${least}${least === most ? "" : ` to ${most}`}`;
  }

  // Drawing

  function add(parent, tag, properties = {}) {
    const element = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
    return parent.appendChild(Object.assign(element, properties));
  }

  const widthOf = (frame, span) => span * Math.min(1, frame.total / focus.total || 1);

  function drawFrame(row, frame, span) {
    const isCaller = frame.depth < focus.depth;
    const width = widthOf(frame, span);
    const left = frame.depth > focus.depth ? span * (frame.start - focus.start) / focus.total : 0;
    const element = add(row, "div", { className: "frame" });
    element.classList.toggle("caller", isCaller);
    element.classList.toggle("match", frame.label.matches);
    element.classList.toggle("selected", frame === selected);
    const pixels = Math.round(left + width) - Math.round(left);
    element.style.cssText = `left: ${Math.round(left)}px; background: #${frame.fill};
      width: ${pixels > 3 ? pixels - 1 : Math.max(pixels, 1)}px`;
    if (width >= NARROWEST_NAMED) element.textContent = fitted(frame.label.name.brief, width);
    frameOf.set(element, frame);
  }

  // Drops outer scopes before the style cuts off the end, which is what tells functions apart.
  function fitted(name, width) {
    const room = (width - 4) / COLUMN;
    if (name.length <= room) return name;
    const path = name.split("(")[0];
    for (let at = path.indexOf("::"); at >= 0; at = path.indexOf("::", at + 2)) {
      const tail = name.slice(at + 2);
      if (tail.length + 1 <= room) return `…${tail}`;
      if (!path.includes("::", at + 2)) return tail;
    }
    return name;
  }

  // How far the window is scrolled from the root's end of the graph.
  function scrolled() {
    const { scrollTop, scrollHeight, clientHeight } = byId("window");
    return data.icicle ? scrollTop : scrollHeight - clientHeight - scrollTop;
  }

  function scrollTo(distance) {
    const view = byId("window");
    view.scrollTop = data.icicle ? distance : view.scrollHeight - view.clientHeight - distance;
    lastScrolled = scrolled();
  }

  // A row gets its elements only as it comes near the window, since deep graphs have very many.
  function drawRowsInSight() {
    const span = byId("graph").clientWidth;
    const first = Math.max(0, Math.floor(scrolled() / ROW) - 10);
    const last = Math.min(rows.length - 1, first + byId("window").clientHeight / ROW + 20);
    for (let depth = first; depth <= last; depth++) {
      const row = rows[depth];
      if (row.element) continue;
      row.element = add(byId("graph"), "div", { className: "row" });
      row.element.style[data.icicle ? "top" : "bottom"] = `${depth * ROW}px`;
      for (const frame of row.frames) drawFrame(row.element, frame, span);
    }
  }

  function draw(distance = scrolled()) {
    const span = byId("graph").clientWidth;
    rows = [];
    for (let frame = focus.parent; frame; frame = frame.parent) rows.unshift({ frames: [frame] });
    for (let frames = [focus]; frames.length > 0;) {
      rows.push({ frames });
      frames = frames.flatMap((frame) => frame.children)
        .filter((frame) => widthOf(frame, span) >= NARROWEST);
    }
    byId("graph").replaceChildren();
    byId("graph").style.height = `${rows.length * ROW}px`;
    scrollTo(distance);
    drawRowsInSight();
    showDetails(selected ?? focus);
  }

  function describeGraph() {
    byId("subtitle").textContent = graph.subtitle;
    byId("legend").replaceChildren();
    for (const [word, fill] of graph.legend) {
      const entry = add(byId("legend"), "span");
      add(entry, "i").style.background = `#${fill}`;
      entry.append(word);
      byId("legend").append(" ");
    }
  }

  // The address

  function readAddress() {
    const query = new URLSearchParams(`${location.hash.slice(1)}&${location.search.slice(1)}`);
    const flag = (key, usual) => (query.has(key) ? query.get(key) === "1" : usual);
    return { zoom: query.get("zoom") ?? "", search: query.get("s") ?? "",
      ignoreCase: flag("nocase", false), inverted: flag("inverted", graphs[0].inverted),
      own: flag("own", graphs[0].own) };
  }

  function addressOf(wanted) {
    const query = new URLSearchParams();
    if (wanted.inverted !== graphs[0].inverted) query.set("inverted", Number(wanted.inverted));
    if (wanted.own !== graphs[0].own) query.set("own", Number(wanted.own));
    if (wanted.zoom) query.set("zoom", wanted.zoom);
    if (wanted.search || location.search) query.set("s", wanted.search);
    if (wanted.ignoreCase) query.set("nocase", 1);
    return `#${query}`;
  }

  function show(wanted) {
    const formerFocus = focus;
    const distance = scrolled();
    const ways = graphs.filter((other) => other.inverted === wanted.inverted);
    graph = ways.find((other) => other.own === wanted.own) ?? ways[0];
    state = { ...wanted, own: graph.own };
    if (!graph.root) link(graph);
    const key = parseInt(state.zoom, 36);
    focus = graph.frames.find((frame) => frame.key === key) ?? graph.root;
    if (selected && !isWithin(selected, focus)) selected = focus;
    if (byId("search").value !== state.search) byId("search").value = state.search;
    byId("matched").textContent = search();
    byId("unzoom").disabled = focus === graph.root;
    byId("case").setAttribute("aria-pressed", state.ignoreCase);
    byId("invert").setAttribute("aria-pressed", state.inverted);
    byId("own").setAttribute("aria-pressed", state.own);
    describeGraph();
    draw(focus === formerFocus ? distance : Math.max(0, focus.depth - CALLERS_IN_VIEW) * ROW);
  }

  // Back undoes each step, and all that was typed in one go is one step.
  function go(changes, typing = false) {
    const wanted = { ...state, ...changes };
    const address = addressOf(wanted);
    if (address === addressOf(state)) return;
    show(wanted);
    history[typing && isTyping ? "replaceState" : "pushState"](null, "", address);
    isTyping = typing;
  }

  // Actions

  const zoom = (frame) => go({ zoom: frame.parent ? frame.key.toString(36) : "" });
  const toggleCase = () => go({ ignoreCase: !state.ignoreCase });
  const invert = () => go({ inverted: !state.inverted, zoom: "" });
  const toggleOwn = () => byId("own").disabled || go({ own: !state.own, zoom: "" });

  function select(frame) {
    if (!frame) return;
    if (!rows[frame.depth]?.frames.includes(frame)) {
      let outer = frame;
      while (outer.parent && outer.parent.total <= 50 * frame.total) outer = outer.parent;
      zoom(outer);
    }
    selected = frame;
    const room = byId("window").clientHeight - 3 * ROW;
    const place = frame.depth * ROW;
    draw(Math.max(Math.min(scrolled(), place - ROW), place - room));
  }

  const widest = (frames) => [...frames].sort((a, b) => b.total - a.total);

  function selectBeside(step) {
    const frames = rows[selected?.depth]?.frames ?? [];
    select(selected ? frames[frames.indexOf(selected) + step] : focus);
  }

  function selectAlong(towardsLeaves) {
    if (!selected) select(focus);
    else if (!towardsLeaves) select(selected.parent);
    else select(widest(selected.children.filter((child) => (
      child.depth > focus.depth || isWithin(focus, child))))[0]);
  }

  function selectMatch(step) {
    const matches = widest(graph.frames.filter((frame) => frame.label.matches));
    const at = matches.indexOf(selected);
    select(matches.at(at < 0 ? 0 : (at + step) % matches.length));
  }

  function startSearch() {
    isTyping = false;
    byId("search").focus();
    byId("search").select();
  }

  const KEYS = {
    ArrowLeft: () => selectBeside(-1),
    ArrowRight: () => selectBeside(1),
    ArrowUp: () => selectAlong(!data.icicle),
    ArrowDown: () => selectAlong(data.icicle),
    Enter: () => zoom(selected ?? focus),
    Backspace: () => zoom(focus.parent ?? focus),
    Escape: () => go(focus === graph.root ? { search: "" } : { zoom: "" }),
    "/": startSearch,
    F3: startSearch,
    n: () => selectMatch(1),
    N: () => selectMatch(-1),
    i: invert,
    m: toggleOwn,
    M: toggleOwn,
  };
  const CONTROL_KEYS = { f: startSearch, i: toggleCase };
  const SEARCH_KEYS = {
    Enter: () => byId("window").focus(),
    Escape: () => {
      go({ search: "" });
      byId("window").focus();
    },
  };

  function onKey(event) {
    if (event.altKey || event.isComposing) return;
    if (event.key === "Enter" && event.target.localName === "button") return;
    const keys = event.target === byId("search") ? SEARCH_KEYS : KEYS;
    const action = event.ctrlKey || event.metaKey ?
      CONTROL_KEYS[event.key.toLowerCase()] : keys[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  function onHover(event) {
    const frame = frameOf.get(event.target);
    if (frame) event.target.title = `${frame.label.name.brief}\n${figures(frame)}`;
    showDetails(frame ?? selected ?? focus);
  }

  function onClick(event) {
    if (!frameOf.has(event.target)) return;
    selected = null;
    zoom(frameOf.get(event.target));
  }

  // The page

  function addControls(controls) {
    const button = (id, textContent, title, action) => add(controls, "button", { id, textContent,
      title, onclick: (event) => {
        action();
        if (event.detail > 0) byId("window").focus(); // after a mouse click, Enter still zooms
      } });
    add(controls, "input", { id: "search", placeholder: "Search: a name or a regular expression",
      spellcheck: false, oninput: (event) => go({ search: event.target.value }, true) });
    add(controls, "span", { id: "matched", role: "status" });
    button("case", "Ignore case", "Ctrl-I", toggleCase);
    button("invert", "Invert", "Start from the functions where the cost is (i)", invert);
    button("own", "Own code", "Give library and kernel cost to your own functions (m)", toggleOwn)
      .disabled = graphs.every((other) => other.own === graphs[0].own);
    button("unzoom", "Reset zoom", "Esc", () => zoom(graph.root));
  }

  function buildPage() {
    const title = byId("title").textContent;
    const holder = document.createElementNS(svg.namespaceURI, "foreignObject");
    svg.querySelector("style").append(STYLE);
    svg.replaceChildren(svg.querySelector("style"), holder);
    svg.removeAttribute("viewBox");
    for (const element of [svg, holder]) {
      element.setAttribute("width", "100%");
      element.setAttribute("height", "100%");
    }
    document.title = title;
    const page = add(holder, "div", { id: "page", className: data.compares ? "compares" : "" });
    const header = add(page, "header");
    const heading = add(header, "div", { id: "heading" });
    add(heading, "div", { id: "title", textContent: title });
    add(heading, "div", { id: "subtitle" });
    addControls(add(header, "div", { id: "controls" }));
    const view = add(page, "div", { id: "window", tabIndex: 0, onscroll: drawRowsInSight });
    add(view, "div", { id: "graph", onclick: onClick, onmouseover: onHover,
      onmouseleave: () => showDetails(selected ?? focus) });
    const footer = add(page, "footer");
    const details = add(footer, "div", { id: "details", role: "status" });
    add(details, "div", { id: "name" });
    add(details, "div", { id: "figures" });
    const last = add(footer, "div", { id: "last" });
    add(last, "div", { id: "legend" });
    add(last, "div", { id: "keys", textContent:
      "Arrows move · Enter zooms · Esc resets · / searches · n next match · i inverts · m own code" });
  }

  // The root's end of the graph stays where it is when the window, or a bar, changes its size.
  function followSize() {
    const view = byId("window");
    let { clientWidth: width, clientHeight: height } = view;
    view.addEventListener("scroll", () => {
      if (view.clientHeight === height) lastScrolled = scrolled();
    });
    new ResizeObserver(() => {
      const isResized = view.clientWidth !== width;
      if (!isResized && view.clientHeight === height) return;
      ({ clientWidth: width, clientHeight: height } = view);
      if (isResized) draw(lastScrolled);
      scrollTo(lastScrolled);
      drawRowsInSight();
    }).observe(view);
  }

  buildPage();
  show(readAddress());
  followSize();
  byId("window").focus();
  window.addEventListener("keydown", onKey);
  window.addEventListener("popstate", () => {
    isTyping = false;
    show(readAddress());
  });
}());
