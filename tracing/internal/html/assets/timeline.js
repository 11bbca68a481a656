// The timeline. Positions along it are counted in bins, from the first.

class Timeline {
  static gutter = 130;
  static groupHeight = 26;
  static laneHeight = 24;
  static fewestBins = 16;

  constructor(data, kernelColour) {
    this.data = data;
    this.colours = (data.names ?? []).map(({ domain, text }) =>
      domain === "kernel" ? kernelColour(text) : `--${domain}`,
    );
    this.plot = $("#plot");
    this.lanes = [];
    this.height = 0;
    for (const group of data.groups) {
      group.top = this.height;
      this.height += Timeline.groupHeight;
      for (const lane of group.lanes) {
        this.lanes.push({ ...lane, ...this.expand(lane.runs), top: this.height, unrecorded: group.unrecorded ?? [] });
        this.height += Timeline.laneHeight;
      }
    }
    $("#resolution").textContent =
      `A bar's height is how busy its lane was, in bins of ${formats.time(data.width)}.` +
      (data.groups.some((group) => group.unrecorded)
        ? " Time that was not recorded has a line in place of a track."
        : "") +
      (data.omitted ? ` Not shown, for want of lanes: ${plural(data.omitted, "event")}.` : "");
    this.listen();
    this.show(0, data.bins);
  }

  expand(runs) {
    const [values, started, names] = [0, 1, 2].map(() => new Float32Array(this.data.bins));
    for (let i = 0, at = 0; i < runs.length; at += runs[i], i += 4) {
      [values, started, names].forEach((array, k) => array.fill(runs[i + 1 + k], at, at + runs[i]));
    }
    return { values, started, names, peak: values.reduce((a, b) => Math.max(a, b), 0) };
  }

  get width() {
    return Math.max($("#lanes").clientWidth - Timeline.gutter, 1);
  }
  binAt(x) {
    return this.from + ((x - Timeline.gutter) / this.width) * this.span;
  }
  xOf(bin) {
    return Timeline.gutter + ((bin - this.from) / this.span) * this.width;
  }
  timeOf(bin) {
    return this.data.start + bin * this.data.width;
  }
  binOf(time) {
    return (time - this.data.start) / this.data.width;
  }
  fit(span) {
    return Math.min(Math.max(span, Timeline.fewestBins), this.data.bins);
  }

  // instant has as many digits as tell apart times that are a step from each other.
  instant(time, step) {
    const far = Math.max(Math.abs(this.timeOf(this.from)), Math.abs(this.timeOf(this.from + this.span)));
    const [size, unit] = [
      [1e9, "s"],
      [1e6, "ms"],
      [1e3, "µs"],
    ].find(([size]) => far >= size) ?? [1, "ns"];
    const digits = (time / size).toFixed(Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9)));
    return `${Number(digits) === 0 ? digits.replace("-", "") : digits} ${unit}`;
  }

  show(from, span) {
    this.span = this.fit(span);
    this.from = Math.min(Math.max(from - (this.span - span) / 2, 0), this.data.bins - this.span);
    const length = this.span * this.data.width;
    $("#window").value = `${formats.time(length)} from ${this.instant(this.timeOf(this.from), length / 100)}`;
    this.draw();
  }

  zoom(factor, around = this.from + this.span / 2) {
    const span = this.fit(this.span * factor);
    this.show(around - ((around - this.from) * span) / this.span, span);
  }

  showSpan(start, duration) {
    const span = duration / this.data.width;
    this.marked = [this.binOf(start), this.binOf(start) + span];
    this.show(this.marked[0] - span / 2, 2 * span);
    $("#timeline").scrollIntoView({ block: "nearest" });
  }

  // column sums up the bins under one pixel. Its name is that of the busiest.
  column(lane, x, width) {
    const first = Math.floor(this.from + (x / width) * this.span);
    const end = Math.min(Math.max(first + 1, Math.floor(this.from + ((x + 1) / width) * this.span)), this.data.bins);
    let sum = 0,
      started = 0,
      used = 0,
      best = -1;
    for (let i = first; i < end; i++) {
      if (!lane.names[i]) continue;
      sum += lane.values[i];
      started += lane.started[i];
      used++;
      if (best < 0 || lane.values[i] > lane.values[best]) best = i;
    }
    return {
      first,
      end,
      started,
      name: best < 0 ? 0 : lane.names[best],
      value: sum / (lane.counter ? used : end - first),
    };
  }

  context(canvas, height) {
    const width = Timeline.gutter + this.width;
    // Browsers refuse a canvas that is much taller than this.
    const ratio = Math.min(devicePixelRatio, 32000 / height);
    Object.assign(canvas, { width: width * ratio, height: height * ratio });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    const c = canvas.getContext("2d");
    c.scale(ratio, ratio);
    c.font = "12px system-ui, sans-serif";
    c.textBaseline = "middle";
    return c;
  }

  draw() {
    const style = getComputedStyle(document.body),
      known = new Map();
    const paint = (name) => known.get(name) ?? known.set(name, style.getPropertyValue(name)).get(name);
    const c = this.context(this.plot, this.height);
    this.drawAxis(this.context($("#axis"), 20), paint);
    for (const group of this.data.groups) {
      const y = group.top + Timeline.groupHeight / 2 + 2;
      c.save();
      c.font = "600 12px system-ui, sans-serif";
      c.fillStyle = paint("--text");
      c.fillText(group.title, 0, y);
      const x = c.measureText(group.title).width + 10;
      c.restore();
      c.fillStyle = paint("--dim");
      c.fillText(group.place, x, y);
    }
    for (const lane of this.lanes) this.drawLane(c, lane, paint);
    if (this.marked) {
      const [left, right] = this.marked.map((bin) => Math.max(this.xOf(bin), Timeline.gutter)).sort((a, b) => a - b);
      c.globalAlpha = 0.16;
      c.fillStyle = paint("--accent");
      c.fillRect(left, 0, right - left, this.height);
    }
  }

  drawAxis(c, paint) {
    const rough = (this.span * this.data.width * 110) / this.width;
    const step = Math.max(
      [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((n) => n >= rough),
      1,
    );
    const first = Math.ceil(this.timeOf(this.from) / step);
    c.fillStyle = paint("--dim");
    for (let i = 0; i * step <= this.span * this.data.width; i++) {
      const time = (first + i) * step,
        x = Math.round(this.xOf(this.binOf(time))),
        text = this.instant(time, step);
      c.fillRect(x, 4, 1, 16);
      if (x + 5 + c.measureText(text).width < Timeline.gutter + this.width) c.fillText(text, x + 5, 10);
    }
  }

  drawLane(c, lane, paint) {
    const { gutter } = Timeline,
      width = this.width,
      height = Timeline.laneHeight - 3;
    const write = (text, x, room) => {
      const fitting = Math.floor(text.length * Math.min(room / c.measureText(text).width, 1));
      c.fillText(fitting < text.length ? `${text.slice(0, fitting - 1)}…` : text, x, lane.top + height / 2 + 1, room);
    };
    c.fillStyle = paint("--dim");
    write(lane.title, 10, gutter - 16);
    c.fillStyle = paint("--track");
    c.fillRect(gutter, lane.top, width, height);
    for (const bins of lane.unrecorded) {
      const [left, right] = bins.map((bin) => Math.min(Math.max(this.xOf(bin), gutter), gutter + width));
      c.clearRect(left, lane.top, right - left, height);
      c.fillRect(left, lane.top + height / 2 - 1, right - left, 2);
    }
    let run = { name: 0, from: 0 };
    for (let x = 0; x <= width; x++) {
      const { name, value } = x < width ? this.column(lane, x, width) : { name: 0 };
      if (name) {
        const bar = Math.max(3, height * (lane.counter ? value / lane.peak || 0 : value / 100));
        c.fillStyle = paint(lane.counter ? "--counter" : this.colours[name - 1]);
        c.fillRect(gutter + x, lane.top + height - bar, 1, bar);
      }
      // A wide, full run of one name has room for it.
      const full = !lane.counter && value >= 90 ? name : 0;
      if (full === run.name) continue;
      if (run.name && x - run.from > 50) {
        c.fillStyle = paint("--panel");
        c.fillRect(gutter + run.from, lane.top, 1, height);
        write(this.data.names[run.name - 1].text, gutter + run.from + 5, x - run.from - 10);
      }
      run = { name: full, from: x };
    }
    if (lane.counter) {
      c.fillStyle = paint("--text");
      write(`peak ${formats.metric(lane.peak)}${lane.perSecond ? "/s" : ""}`, gutter + 5, width);
    }
  }

  explain(event) {
    const x = Math.floor(event.offsetX - Timeline.gutter);
    const lane = this.lanes.find(({ top }) => event.offsetY >= top && event.offsetY < top + Timeline.laneHeight);
    if (!lane) return hideTip();
    if (x < 0) return showTip(event, [lane.title]);
    const { first, end, started, name, value } = this.column(lane, x, this.width);
    const length = (end - first) * this.data.width,
      when = `${formats.time(length)} from ${this.instant(this.timeOf(first), length)}`;
    const unrecorded = lane.unrecorded.some(([from, to]) => from < end && first < to);
    if (!name && unrecorded) showTip(event, ["Not recorded", when]);
    else if (!name) showTip(event, [lane.counter ? "Not sampled" : "Idle", when]);
    else if (lane.counter)
      showTip(event, [`${lane.title}: ${formats.metric(value)}${lane.perSecond ? "/s" : ""}`, when]);
    else
      showTip(event, [
        this.data.names[name - 1].text,
        `${Math.ceil(value)}% busy, ${plural(started, "event")} started`,
        when,
      ]);
  }

  listen() {
    const on = (type, handler) => this.plot.addEventListener(type, handler, { passive: false });
    const all = () => {
      this.marked = null;
      this.show(0, this.data.bins);
    };
    const move = (share) => this.show(this.from + share * this.span, this.span);
    let drag = null;
    on("pointerdown", (event) => {
      if (event.button !== 0) return;
      drag = { x: event.offsetX, bin: this.binAt(event.offsetX), moves: event.shiftKey };
      this.plot.setPointerCapture(event.pointerId);
      hideTip();
    });
    on("pointermove", (event) => {
      if (!drag) return this.explain(event);
      if (drag.moves) return this.show(this.from + drag.bin - this.binAt(event.offsetX), this.span);
      this.marked = [drag.bin, this.binAt(event.offsetX)];
      this.draw();
    });
    on("pointerup", (event) => {
      if (!drag || drag.moves) return;
      const bin = this.binAt(event.offsetX);
      this.marked = null;
      if (Math.abs(event.offsetX - drag.x) > 4) this.show(Math.min(bin, drag.bin), Math.abs(bin - drag.bin));
      else this.draw();
    });
    on("lostpointercapture", () => {
      drag = null;
    });
    on("pointerleave", hideTip);
    on("dblclick", all);
    on("wheel", (event) => {
      // A trackpad's pinch comes as a wheel with Ctrl. A plain wheel scrolls the page.
      if (event.ctrlKey || event.metaKey) this.zoom(2 ** (event.deltaY / 150), this.binAt(event.offsetX));
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) move(event.deltaX / this.width);
      else return;
      event.preventDefault();
    });
    const zoomIn = () => this.zoom(0.5),
      zoomOut = () => this.zoom(2);
    const keys = {
      "+": zoomIn,
      "=": zoomIn,
      "-": zoomOut,
      0: all,
      ArrowLeft: () => move(-0.2),
      ArrowRight: () => move(0.2),
    };
    on("keydown", (event) => event.ctrlKey || event.metaKey || keys[event.key]?.());
    $("#zoom-in").addEventListener("click", zoomIn);
    $("#zoom-out").addEventListener("click", zoomOut);
    $("#zoom-all").addEventListener("click", all);
    addEventListener("resize", () => this.draw());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
  }
}
