// The roofline: each counted kernel's arithmetic against its intensity, on logarithmic axes.

function drawRoofline({ points, bandwidth, flops }, colourOf) {
  const [width, height, left, bottom, margin] = [760, 360, 100, 44, 14];
  const shape = (tag, attributes, ...children) => {
    const e = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) e.setAttribute(name, value);
    e.append(...children);
    return e;
  };
  // An axis spans whole powers of ten.
  const axis = (values, from, to) => {
    const low = Math.floor(Math.log10(Math.min(...values)) - 0.1);
    const high = Math.ceil(Math.log10(Math.max(...values)) + 0.1);
    const every = Math.ceil((high - low) / 8);
    const ticks = [];
    for (let power = low; power <= high; power += every) ticks.push(10 ** power);
    const at = (value) => from + ((to - from) * (Math.log10(value) - low)) / (high - low);
    return { min: 10 ** low, max: 10 ** high, ticks, at };
  };
  const ridge = bandwidth && flops ? [flops / bandwidth] : [];
  const x = axis([...points.map((p) => p.intensity), ...ridge], left, width - 2 * margin);
  const y = axis([...points.map((p) => p.flops), ...(flops ? [flops] : [])], height - bottom, margin);
  const speed = (value) => scaled(value, 1000, ["FLOP/s", "kFLOP/s", "MFLOP/s", "GFLOP/s", "TFLOP/s", "PFLOP/s"]);
  const line = (kind, x1, y1, x2, y2) =>
    shape("line", { class: kind, x1: x.at(x1), y1: y.at(y1), x2: x.at(x2), y2: y.at(y2) });
  const label = (text, x, y, anchor) => shape("text", { x, y, "text-anchor": anchor }, text);

  const plot = shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Roofline" });
  for (const tick of x.ticks) {
    plot.append(line("grid", tick, y.min, tick, y.max));
    plot.append(label(formats.count(tick), x.at(tick), height - bottom + 16, "middle"));
  }
  for (const tick of y.ticks) {
    plot.append(line("grid", x.min, tick, x.max, tick));
    plot.append(label(speed(tick).replace(".00", ""), left - 8, y.at(tick) + 4, "end"));
  }
  plot.append(label("Operations for each byte of DRAM", (left + width) / 2, height - 6, "middle"));
  const roofs = [];
  if (bandwidth) {
    const from = Math.max(x.min, y.min / bandwidth);
    const to = Math.min(x.max, (flops || y.max) / bandwidth);
    if (from < to) plot.append(line("roof", from, from * bandwidth, to, to * bandwidth));
    roofs.push(`The sloping roof is the DRAM's peak, ${formats.bandwidth(bandwidth)}.`);
  }
  if (flops) {
    plot.append(line("roof", ridge[0] ?? x.min, flops, x.max, flops));
    roofs.push(`The flat roof, ${speed(flops)}, is what the fastest compute-bound kernel would do at its unit's peak.`);
  }
  for (const p of points.toReversed()) {
    const dot = coloured(shape("circle", { cx: x.at(p.intensity), cy: y.at(p.flops), r: 6 }), colourOf(p.name));
    plot.append(withTip(dot, p.name, speed(p.flops), p.note));
  }
  $("#roofline .foot").before(plot);
  $("#roofline .foot").textContent = roofs.join(" ") || "Roofs need one GPU, and its throughput counters.";
}
