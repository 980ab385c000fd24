// Creates the controls, so that a page without scripts has no dead ones.
// Matches are marked with highlights, which add no elements and work in plain-text chunks too.
(() => {
  const root = document.currentScript?.closest(".nbd-v1");
  if (!root || root.querySelector(".nbd-tools")) return;
  const MOST_MARKS = 2000, MOST_OPENED = 50;
  const NAME = /[^\s,()[\]{}='"]/;

  const add = (parent, tag, properties) => parent.appendChild(Object.assign(document.createElement(tag), properties));
  const tools = Object.assign(document.createElement("span"), {className: "nbd-tools"});
  const status = add(tools, "span", {role: "status"});
  const input = add(tools, "input", {type: "search", placeholder: "find op or value", ariaLabel: "Find an op or a value"});
  const toggle = add(tools, "button", {textContent: "expand all"});
  const copy = add(tools, "button", {textContent: "copy", title: "Copy the code as text"});
  root.querySelector("style").after(tools);

  const mark = (name, ranges) => window.Highlight && CSS.highlights.set(`nbd-v1-${name}`, new Highlight(...ranges.slice(0, MOST_MARKS)));
  const folds = () => root.querySelectorAll("details:not(.nbd-drawer)");

  // Each line or chunk of code with its text nodes, so that a match may cross spans.
  let rows;
  const readRows = () => {
    const found = new Map();
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const node = walker.currentNode, parent = node.parentElement;
      if (parent.closest("style, script, .nbd-tools, .nbd-drawer > :not(summary)")) continue;
      const element = parent.closest("summary, pre, div");
      if (!found.has(element)) found.set(element, {element, nodes: [], text: "", code: ""});
      const row = found.get(element);
      row.nodes.push(node);
      row.text += node.data;
      if (!parent.closest(".nbd-note")) row.code += node.data;
    }
    return [...found.values()];
  };

  const rangeOf = (row, start, stop) => {
    const range = new Range();
    let offset = 0;
    for (const node of row.nodes) {
      if (start >= offset && start < offset + node.length) range.setStart(node, start - offset);
      if (stop > offset && stop <= offset + node.length) range.setEnd(node, stop - offset);
      offset += node.length;
    }
    return range;
  };

  const find = (text, flags) => {
    const pattern = new RegExp(text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"), flags);
    return (rows ??= readRows()).flatMap(row =>
      [...row.text.matchAll(pattern)].map(match => ({row, start: match.index, stop: match.index + match[0].length})));
  };
  const ranges = hits => hits.slice(0, MOST_MARKS).map(hit => rangeOf(hit.row, hit.start, hit.stop));

  let opened = [];
  const reveal = ({row: {element}}) => {
    const start = element.tagName === "SUMMARY" ? element.parentElement : element;
    for (let fold = start.parentElement; fold !== root; fold = fold.parentElement) {
      if (fold.tagName === "DETAILS" && !fold.open) {
        fold.open = true;
        opened.push(fold);
      }
    }
  };

  let hits = [], current = -1;
  input.addEventListener("input", () => {
    opened.splice(0).forEach(fold => fold.open = false);
    hits = input.value ? find(input.value, "gi") : [];
    current = -1;
    hits.slice(0, MOST_OPENED).forEach(reveal);
    mark("match", ranges(hits));
    mark("current", []);
    status.textContent = input.value ? `${hits.length} found` : "";
  });
  input.addEventListener("keydown", event => {
    if (event.key !== "Enter" || !hits.length) return;
    event.preventDefault();
    current = (event.shiftKey ? Math.max(current, 0) - 1 + hits.length : current + 1) % hits.length;
    reveal(hits[current]);
    const [range] = ranges([hits[current]]);
    mark("current", [range]);
    status.textContent = `${current + 1} of ${hits.length}`;
    hits[current].row.element.scrollIntoView({block: "nearest"});
  });

  toggle.addEventListener("click", () => {
    const expand = toggle.textContent === "expand all";
    folds().forEach(fold => fold.open = expand || fold.parentElement === root);
    opened = [];
    toggle.textContent = expand ? "collapse all" : "expand all";
  });

  copy.addEventListener("click", async () => {
    const lines = (rows ??= readRows()).map(({element, code}) => {
      let indent = 0;
      for (let box = element; box !== root; box = box.parentElement) {
        indent += box.matches(".nbd-in4") ? 4 : box.matches(".nbd-in2, .nbd-gutter") ? 2 : 0;
      }
      return code.trimEnd().replace(/^(?=.)/gm, " ".repeat(indent));
    });
    try {
      await navigator.clipboard.writeText(lines.join("\n"));
      status.textContent = "copied";
    } catch {
      status.textContent = "the browser does not allow copying here";
    }
  });

  // A click on a value's name lights up where it is made and where it is used.
  const nameAt = event => {
    const caret = document.caretPositionFromPoint?.(event.clientX, event.clientY);
    const node = caret?.offsetNode;
    if (node?.nodeType !== Node.TEXT_NODE || !node.parentElement.matches("summary, pre, div, .nbd-param")) return "";
    let start = caret.offset, stop = start;
    while (start > 0 && NAME.test(node.data[start - 1])) start--;
    while (stop < node.length && NAME.test(node.data[stop])) stop++;
    const range = new Range();
    range.setStart(node, start);
    range.setEnd(node, stop);
    return event.clientX <= range.getBoundingClientRect().right ? node.data.slice(start, stop) : "";
  };
  root.addEventListener("click", event => {
    if (tools.contains(event.target) || !event.detail) return;
    const name = nameAt(event);
    const whole = ({row, start, stop}) => !NAME.test(row.text[start - 1] ?? " ") && !NAME.test(row.text[stop] ?? " ");
    const places = name && name !== ":" ? find(name, "g").filter(whole) : [];
    const isMade = ({row, stop}) => row.text.startsWith(" : ", stop);
    const made = places.filter(isMade), used = made.length ? places.filter(place => !isMade(place)) : [];
    mark("made", ranges(made));
    mark("used", ranges(used));
    status.textContent = made.length ? `${name}: ${used.length} ${used.length === 1 ? "use" : "uses"}` : "";
    if (made.length) event.preventDefault();
  });
})();
