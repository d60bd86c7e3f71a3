// Draws each [data-plot] with uPlot. plots.py says what the data holds.
"use strict";

const drawings = new Map();
const NEAR_PX = 24;

function spell(values, step, unit = 1) {
  const largest = Math.max(...values.map(Math.abs), step);
  const digits = Math.min(16, Math.max(3, 2 + Math.ceil(Math.log10(largest / step))));
  return values.map((value) => {
    const rounded = Number((value * unit).toPrecision(digits));
    return Math.abs(rounded) >= 1e9 ? rounded.toExponential() : String(rounded);
  });
}

// uPlot finds no ticks for very large or very small values, so it gets them in a unit of their size.
function inUnits(plot) {
  const unitOf = (range) => {
    const largest = Math.max(...range.map(Math.abs));
    return largest > 1e9 || (largest > 0 && largest < 1e-3) ? Number(`1e${Math.floor(Math.log10(largest))}`) : 1;
  };
  const xUnit = plot.x_kind === "plain" ? unitOf(plot.x_range) : 1;
  const yUnit = plot.gap_top === null ? unitOf(plot.y_range) : 1;
  for (const point of [plot.others, plot.winners, ...plot.lines.map((it) => it.points)].flat()) {
    point[0] /= xUnit;
    point[1] /= yUnit;
  }
  const [x_range, y_range] = [plot.x_range.map((it) => it / xUnit), plot.y_range.map((it) => it / yUnit)];
  return { ...plot, x_range, y_range, xUnit, yUnit };
}

function spellX({ x_kind: kind, xUnit }, values, step) {
  if (kind === "cost") return spell(values, step).map((text) => `$${text}`);
  if (kind !== "time") return spell(values, step, xUnit);
  const [unit, letter] = [[3600, "h"], [60, "m"]].find(([size]) => step >= size) ?? [1, "s"];
  return spell(values.map((value) => value / unit), step / unit).map((text) => text + letter);
}

const spellGap = (plot, value) =>
  value >= plot.gap_top ? "0" : Math.abs(value) <= 3 ? String(Number(`1e${-value}`)) : `1e${-value}`;

function padded([low, high], share) {
  const isFlat = high - low <= 1e-14 * Math.abs(high);
  const room = isFlat ? 0.05 * Math.abs(high) || 1 : share * (high - low);
  return [low - room, high + room];
}

// uPlot wants one row for each x. A line's last step goes on to where its run has got.
function columns(plot) {
  const lines = plot.lines.map(({ points, end }) =>
    end === null || !points.length ? points : [...points, [end, points.at(-1)[1]]],
  );
  const groups = [plot.others, plot.failures, ...lines, plot.winners];
  const rows = groups.flatMap((points, group) => points.map(([x, y]) => ({ x, y, group })));
  rows.sort((a, b) => a.x - b.x);
  return [rows.map(({ x }) => x), ...groups.map((_, at) => rows.map((it) => (it.group === at ? it.y : null)))];
}

class Drawing {
  zoom = null;

  constructor(figure) {
    this.figure = figure;
    this.canvas = figure.querySelector(".canvas");
    this.readout = figure.querySelector(".readout");
    new ResizeObserver(() => this.chart?.setSize(this.size())).observe(this.canvas);
  }

  size() {
    return { width: this.canvas.clientWidth, height: this.canvas.clientHeight };
  }

  update() {
    const text = this.figure.dataset.plot;
    const plot = inUnits(JSON.parse(text));
    const style = getComputedStyle(this.canvas);
    const axes = [plot.x_title, plot.lines.length, plot.x_kind === "plain" && plot.y_title].join();
    const look = [axes, plot.gap_top === null, style.color].join();
    if (text === this.text && look === this.look) return;
    if (axes !== this.axes) this.zoom = null;
    Object.assign(this, { text, plot, axes });
    if (look !== this.look) {
      this.look = look;
      this.chart?.destroy();
      this.chart = new uPlot(this.options(style), columns(plot), this.canvas);
      this.chart.over.addEventListener("click", () => this.open());
    }
    this.show(this.zoom);
  }

  get whole() {
    return padded(this.plot.x_range, this.plot.x_kind === "plain" ? 0.05 : 0.008);
  }

  show(zoom) {
    const [low, high] = this.whole;
    if (zoom && zoom[1] - zoom[0] < 1e-9 * (high - low)) return;
    this.zoom = zoom;
    this.chart.setData(columns(this.plot));
    this.figure.querySelector("[data-zoom=all]").disabled = !zoom;
  }

  zoomIn() {
    const [low, high] = this.zoom ?? this.whole;
    this.show([(low + high) / 2, high]);
  }

  // Zoomed in, the scale fits the steps in view, which brings out their last digits.
  heights() {
    const { lines, y_range } = this.plot;
    if (!this.zoom) return padded(y_range, 0.07);
    const [low, high] = this.zoom;
    const seen = lines.flatMap(({ points, end }) => {
      const inForce = end === null ? [] : points.filter(([x]) => x < low).slice(-1);
      return [...inForce, ...points.filter(([x]) => low <= x && x <= high)];
    });
    const ys = seen.map(([, y]) => Math.max(y, y_range[0]));
    return padded(ys.length ? [Math.min(...ys), Math.max(...ys)] : y_range, 0.07);
  }

  point({ left, top }) {
    const { lines, others, failures } = this.plot;
    const kinds = [...lines.map((it) => [it.points, it.url, "y"]), [others, lines[0].url, "y"], [failures, lines[0].url, "foot"]];
    let nearest = { distance: NEAR_PX };
    for (const [points, url, scale] of left < 0 ? [] : kinds) {
      for (const [x, y, program, label] of points) {
        const distance = Math.hypot(this.chart.valToPos(x, "x") - left, this.chart.valToPos(y, scale) - top);
        if (distance < nearest.distance) nearest = { distance, label, href: `${url}/programs/${program}` };
      }
    }
    this.href = nearest.href;
    this.readout.textContent = nearest.label ?? "";
    this.canvas.classList.toggle("pointing", Boolean(this.href));
  }

  open() {
    if (this.href) location.assign(this.href);
  }

  options(style) {
    const colour = (selector) => getComputedStyle(this.figure.querySelector(selector)).color;
    const font = `12px ${style.fontFamily}`;
    const axis = { stroke: style.color, font, ticks: { show: false }, grid: { stroke: style.borderTopColor, width: 1 } };
    const dots = (fill, size) => ({ show: true, size, width: 0, fill, stroke: fill });
    const { x_kind, x_title, gap_top, lines } = this.plot;
    const whole = [1, 2, 5].flatMap((it) => Array.from({ length: 10 }, (_, n) => it * 10 ** n)).sort((a, b) => a - b);
    const times = [0.01, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, ...[1, 2, 5, 10, 30].map((it) => it * 60), ...whole.map((it) => it * 3600)];
    const steps = { calls: whole, programs: whole, time: times }[x_kind];
    return {
      ...this.size(),
      padding: [8, 16, 0, 0],
      legend: { show: false },
      cursor: { points: { show: false }, y: false, drag: { setScale: false, dist: 6 }, bind: { dblclick: () => () => this.show(null) } },
      scales: {
        x: { time: false, range: () => this.zoom ?? this.whole },
        y: { range: () => this.heights() },
        foot: { range: () => [-0.012, 1] },
      },
      axes: [
        {
          ...axis,
          ...(steps && { incrs: steps }),
          grid: { show: false },
          label: x_title,
          labelFont: font,
          labelSize: 18,
          size: 26,
          space: 70,
          values: (_, values, __, ___, step) => spellX(this.plot, values, step),
        },
        {
          ...axis,
          ...(gap_top !== null && { incrs: whole }),
          space: 26,
          size: (_, labels) => 14 + 7 * Math.max(3, ...(labels ?? []).map((it) => it.length)),
          values: (_, values, __, ___, step) => {
            const labels = gap_top === null ? spell(values, step, this.plot.yUnit) : values.map((it) => spellGap(this.plot, it));
            this.canvas.ariaLabel = `${this.plot.y_title} against ${x_title}, from ${labels[0]} to ${labels.at(-1)}`;
            return labels;
          },
        },
      ],
      series: [
        {},
        { paths: () => null, points: dots("#8b949e80", 5) },
        { paths: () => null, points: dots("#d1453ba0", 4), scale: "foot" },
        ...lines.map(({ end }, at) => ({
          stroke: colour(`.s${at + 1}`),
          width: 2,
          spanGaps: true,
          paths: uPlot.paths.stepped({ align: this.plot.steps_first ? -1 : 1 }),
          points: {
            ...dots(colour(`.s${at + 1}`), 6),
            // Where the last step ends there is no program.
            filter: (chart, series) =>
              chart.data[series].flatMap((y, row) => (y === null ? [] : [row])).slice(0, end === null ? undefined : -1),
          },
        })),
        { paths: () => null, points: { show: true, size: 15, width: 1.5, fill: "transparent", stroke: style.outlineColor } },
      ],
      hooks: {
        setCursor: [(chart) => this.chart && this.point(chart.cursor)],
        setSelect: [
          (chart) => {
            const { left, width } = chart.select;
            if (!width) return;
            chart.setSelect({ width: 0, height: 0 }, false);
            this.show([left, left + width].map((at) => chart.posToVal(at, "x")));
          },
        ],
      },
    };
  }
}

function drawAll() {
  for (const [figure, drawing] of drawings) {
    if (figure.isConnected) continue;
    drawing.chart.destroy();
    drawings.delete(figure);
  }
  for (const figure of document.querySelectorAll("[data-plot]")) {
    if (!drawings.has(figure)) drawings.set(figure, new Drawing(figure));
    drawings.get(figure).update();
  }
}

addEventListener("cladist:changed", drawAll);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
addEventListener("click", ({ target }) => {
  const drawing = target.dataset.zoom && drawings.get(target.closest("[data-plot]"));
  if (drawing) target.dataset.zoom === "all" ? drawing.show(null) : drawing.zoomIn();
});
