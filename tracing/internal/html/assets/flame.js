// The flame graph. A box is a frame under one path of callers, and is as wide as its GPU time.

class Flame {
  static rowHeight = 18;
  // A narrower box is not drawn until a zoom widens it.
  static narrowest = 0.001;
  static kinds = {
    user: ["--c1", "your code"],
    library: ["--runtime", "libraries and operators"],
    region: ["--marker", "regions"],
    work: ["--c0", "kernels, copies and memsets"],
  };

  constructor(data) {
    this.whole = { frame: { name: "all", place: "", kind: "library" }, time: data.total, children: [] };
    const path = [this.whole];
    for (const [depth, frame, time] of data.boxes ?? []) {
      path[depth + 1] = { frame: data.frames[frame], time, children: [] };
      path[depth].children.push(path[depth + 1]);
    }
    $("#flame-foot").append(
      ...Object.values(Flame.kinds).map(([colour, text]) =>
        element("span", "legend", coloured(element("span", "swatch"), colour), text),
      ),
      data.narrowest ? `Frames of under ${formats.time(data.narrowest)} are left out, also of a search. ` : "",
      (data.notices ?? []).join(" "),
    );
    this.listen();
    this.show(this.whole);
  }

  // withoutLibraries moves what a library's frame calls up to its caller, and merges equal frames.
  static withoutLibraries(box) {
    const merged = new Map();
    const take = (child) => {
      if (child.frame.kind === "library") return child.children.forEach(take);
      const same = merged.get(child.frame) ?? { frame: child.frame, time: 0, children: [] };
      merged.set(child.frame, { ...same, time: same.time + child.time, children: same.children.concat(child.children) });
    };
    box.children.forEach(take);
    return { ...box, children: [...merged.values()].sort((a, b) => b.time - a.time).map(Flame.withoutLibraries) };
  }

  show(root) {
    this.root = root;
    this.zoom([root]);
  }

  // zoom takes the boxes from the root down to the one that is to fill the width.
  zoom(path) {
    this.path = path;
    this.draw();
  }

  matches({ frame }) {
    return this.query !== "" && `${frame.name} ${frame.place}`.toLowerCase().includes(this.query);
  }

  // found adds up the boxes that match. One within another counts once.
  found(box) {
    return box.children.reduce((sum, child) => sum + (this.matches(child) ? child.time : this.found(child)), 0);
  }

  draw() {
    this.query = $("#flame-search").value.trim().toLowerCase();
    const focus = this.path.at(-1);
    const buttons = this.path.slice(0, -1).map((_, depth) => this.button(this.path.slice(0, depth + 1), 0, 1, "outer"));
    let rows = 0;
    const drawFrom = (path, left) => {
      const box = path.at(-1);
      buttons.push(this.button(path, left, box.time / focus.time, ""));
      rows = Math.max(rows, path.length);
      for (const child of box.children) {
        if (child.time / focus.time >= Flame.narrowest) drawFrom([...path, child], left);
        left += child.time / focus.time;
      }
    };
    drawFrom(this.path, 0);
    const boxes = $("#flame-boxes");
    boxes.replaceChildren();
    for (const button of buttons) boxes.append(button);
    boxes.style.height = `${rows * Flame.rowHeight}px`;
    const found = this.found(this.root);
    $("#flame-found").value = this.query && `${formats.time(found)} match, ${formats.share(found / this.root.time)}`;
  }

  button(path, left, width, className) {
    const box = path.at(-1),
      { name, place, kind } = box.frame;
    const button = element("button", className, place ? `${name} ${place.split("/").at(-1)}` : name);
    button.classList.toggle("found", path.length > 1 && this.matches(box));
    Object.assign(button.style, {
      left: `${100 * left}%`,
      width: `${100 * width}%`,
      top: `${(path.length - 1) * Flame.rowHeight}px`,
    });
    button.addEventListener("click", () => {
      hideTip();
      this.zoom(path);
      $("#flame-boxes").children[path.length - 1].focus({ preventScroll: true });
    });
    const amount = `${formats.time(box.time)}, ${formats.share(box.time / this.root.time)} of all`;
    return withTip(coloured(button, Flame.kinds[kind][0]), ...[name, place, amount].filter(Boolean));
  }

  listen() {
    const own = $("#flame-own");
    own.addEventListener("click", () => {
      const hide = own.ariaPressed !== "true";
      own.ariaPressed = String(hide);
      this.show(hide ? Flame.withoutLibraries(this.whole) : this.whole);
    });
    $("#flame-all").addEventListener("click", () => this.show(this.root));
    $("#flame-search").addEventListener("input", () => this.draw());
  }
}
