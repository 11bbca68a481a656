// The curve of the GPUs' memory in use.

function drawMemory({ points, peak, end, from, to }) {
  const shape = (tag, attributes) => {
    const e = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) e.setAttribute(name, value);
    return e;
  };
  const x = (time) => (1000 * (time - from)) / Math.max(to - from, 1);
  const y = (bytes) => 100 - (98 * bytes) / Math.max(peak, 1);
  const steps = points.map((p) => `H${x(p.time)}V${y(p.peak)}V${y(p.last)}`).join("");
  const plot = shape("svg", { viewBox: "0 0 1000 100", preserveAspectRatio: "none", role: "img" });
  plot.setAttribute("aria-label", "GPU memory in use over time");
  plot.append(shape("path", { d: `M0 100${steps}H1000V100` }));
  $("#memory .foot").before(plot);
  $("#memory .heading p").textContent = `${formats.bytes(peak)} at most, and ${formats.bytes(end)} at the end.`;
  $("#memory .foot").textContent =
    `From ${formats.time(from)} to ${formats.time(to)}, over all GPUs. ` +
    "Memory that was allocated before the recording is left out.";
}
