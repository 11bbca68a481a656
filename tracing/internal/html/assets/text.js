// Numbers as text, and elements that hold text. Nothing on the page is parsed as markup.

const $ = (selector) => document.querySelector(selector);

function element(tag, className, ...children) {
  const e = document.createElement(tag);
  if (className) e.className = className;
  e.append(...children);
  return e;
}

function scaled(value, step, units) {
  let i = 0;
  for (; Math.abs(value) + 0.005 >= step && i < units.length - 1; i++) value /= step;
  return `${value.toFixed(i === 0 && Number.isInteger(value) ? 0 : 2)} ${units[i]}`.trim();
}

const formats = {
  time: (ns) => scaled(Math.round(ns), 1000, ["ns", "µs", "ms", "s"]),
  bytes: (n) => scaled(n, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]),
  bandwidth: (n) => scaled(n, 1000, ["B/s", "kB/s", "MB/s", "GB/s", "TB/s"]),
  metric: (n) => scaled(n, 1000, ["", "k", "M", "G", "T", "P"]),
  count: (n) =>
    n.toLocaleString("en-US", Math.abs(n) < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 2 }),
  percent: (n) => `${n.toFixed(1)}%`,
  share: (n) => formats.percent(100 * n),
};

const plural = (n, one, many = `${one}s`) => `${formats.count(n)} ${n === 1 ? one : many}`;

function showTip(event, lines) {
  const tip = $("#tip");
  tip.textContent = lines.join("\n");
  tip.hidden = false;
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
}

function hideTip() {
  $("#tip").hidden = true;
}

function withTip(e, ...lines) {
  e.addEventListener("pointermove", (event) => showTip(event, lines));
  e.addEventListener("pointerleave", hideTip);
  return e;
}
