// Draws a grid of charts with Plotly.react, which redraws in place: no blank frame, and the viewer's zoom is kept.
const SCALES = {
  light: { sequential: [[0, "#f3f8fc"], [1, "#00508a"]], diverging: [[0, "#d98a3d"], [0.5, "#f7f7f7"], [1, "#00508a"]], blocking: [[0, "#7db8e0"], [1, "#d55e00"]] },
  dark: { sequential: [[0, "#151d29"], [1, "#2278b8"]], diverging: [[0, "#a85a0e"], [0.5, "#1b2029"], [1, "#2278b8"]], blocking: [[0, "#7db8e0"], [1, "#d55e00"]] },
};

const NARROW_PX = 400, LONGEST_LINE = 24;

// Charts grow with the page's text, which is larger on a large screen.
const zoom = () => parseFloat(getComputedStyle(document.documentElement).fontSize) / 16;

function themed(chart, ink, font, size = 13) {
  const isDark = Number(ink.match(/\d+/)[0]) > 128, scales = SCALES[isDark ? "dark" : "light"];
  const { traces, layout } = JSON.parse(JSON.stringify(chart).replaceAll('"color":"ink"', `"color":"${ink}"`));
  for (const trace of traces) if (trace.colorscale in scales) trace.colorscale = scales[trace.colorscale];
  const axis = { automargin: true, gridcolor: "rgba(128,128,128,0.2)", zerolinecolor: "rgba(128,128,128,0.45)", title: { standoff: 6, font: { size } }, autotickangles: [0, -35, -90] };
  const template = { layout: {
    font: { color: ink, family: font, size }, xaxis: axis, yaxis: axis, margin: { l: 8, r: 12, t: 8, b: 22 },
    paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)", hoverlabel: { namelength: 60 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
  } };
  // A tooltip for several series is white, and its text has the page's colour.
  if (isDark && layout.hovermode === "x unified") template.layout.hoverlabel.bgcolor = "#262730";
  return { data: traces, layout: { ...layout, template, height: chart.height * size / 13 } };
}

function save(name, url) {
  Object.assign(document.createElement("a"), { download: name, href: url }).click();
}

function wrapped(text, width) {
  const lines = text.match(new RegExp(`\\S.{0,${width}}(?=\\s|$)|\\S{1,${width}}`, "g")) ?? [];
  return lines.map((line) => line.replaceAll("&", "&amp;").replaceAll("<", "&lt;"));
}

async function download({ chart: whole, shown, source, titleBox }, format) {
  const chart = whole.film?.frames ? shown : whole;
  if (format === "csv") return save(`${chart.id}.csv`, URL.createObjectURL(new Blob([csv(chart, source)], { type: "text/csv" })));
  const figure = themed(chart, "rgb(0,0,0)", "Helvetica, Arial, sans-serif");
  // The title and the source go above the plot and the legend below it, each with the room that it needs.
  const lines = !titleBox.checked ? [] : [...wrapped(chart.title, 80), ...wrapped(source, 100).map((line) => `<span style="font-size:11px">${line}</span>`)];
  const named = figure.data.filter((trace) => trace.name && trace.showlegend !== false).length;
  const top = 24 + 19 * lines.length;
  let plotHeight = Math.max(330, chart.height);
  for (const axis of [figure.layout.xaxis, figure.layout.yaxis].filter((axis) => axis?.wholenames)) {
    const names = axis.wholenames.map((name) => wrapped(name, 32));  // a page shortens them, but print has no tooltip
    const tallest = Math.max(...names.map((name) => name.length));
    axis.ticktext = names.map((name) => name.join("<br>"));
    if (tallest > 1) plotHeight = Math.max(plotHeight + 80, Math.min(16 * tallest * names.length + 200, 2000));
  }
  const height = top + plotHeight + (named > 1 ? 20 * named : 0);
  Object.assign(figure.layout, {
    ...(chart.key.length && { showlegend: true }),
    paper_bgcolor: "white", plot_bgcolor: "white", margin: { t: top, r: 24 },
    title: { text: lines.join("<br>"), font: { size: 14 }, x: 0.01, y: 1 - 20 / height, yanchor: "bottom" },
    legend: { ...figure.layout.legend, orientation: "h", entrywidth: 600, xref: "container", yref: "container", x: 0.01, xanchor: "left", y: 0.005, yanchor: "bottom" },
  });
  const size = { width: 700, height, scale: format === "png" ? 3 : 1 };  // 7 inches at 300 dpi
  save(`${chart.id}.${format}`, await Plotly.toImage(figure, { format, ...size }));
}

function csv(chart, source) {
  const cell = (value) => typeof value === "string"
    ? `"${value.replace(/^(?=\s*[=+\-@]|[\t\r])/, "'").replaceAll('"', '""')}"` : value ?? "";
  const names = Object.keys(chart.table);
  const rows = chart.table[names[0]].map((_, row) => [...names.map((name) => chart.table[name][row]), chart.title, source]);
  return [[...names, "chart", "source"], ...rows].map((row) => row.map(cell).join(",")).join("\n") + "\n";
}

function showKey(card, key) {
  card.querySelector(":scope > p")?.remove();
  if (!key.length) return;
  const line = document.createElement("p");
  for (const [symbol, color, meaning] of key) {
    const entry = line.appendChild(document.createElement("span"));
    entry.append(Object.assign(document.createElement("b"), { textContent: symbol }), meaning);
    entry.firstChild.style.color = color;
  }
  card.lastChild.before(line);
}

function newCard() {
  const card = Object.assign(document.createElement("figure"), { className: "idsenv-chart" });
  card.append(...["figcaption", "nav", "div"].map((tag) => document.createElement(tag)));
  card.titleBox = Object.assign(document.createElement("input"), { type: "checkbox", checked: true });
  const label = Object.assign(document.createElement("label"), { title: "Untick it for a figure that gets a caption of its own" });
  label.append(card.titleBox, "title");
  card.children[1].append(label);
  for (const format of ["svg", "png", "csv"]) {
    const button = Object.assign(document.createElement("button"), { textContent: format.toUpperCase(), title: "Download" });
    button.onclick = () => download(card, format);
    card.children[1].append(button);
  }
  new ResizeObserver(() => card.look && card.offsetWidth && drawCard(card)).observe(card);
  return card;
}

async function drawCharts(grid, { charts, source, columns }, plotlyLoaded, onCell) {
  grid.style.setProperty("--columns", columns);
  charts.forEach((chart, position) => {
    const card = [...grid.children].find((own) => own.dataset.chart === chart.id) ?? newCard();
    if (card !== grid.children[position]) grid.insertBefore(card, grid.children[position] ?? null);
    Object.assign(card, { chart, source, onCell });
    card.dataset.chart = chart.id;
    card.classList.toggle("clickable", chart.clickable);
    card.style.gridColumn = `span ${Math.min(chart.span, columns)}`;
    card.firstChild.textContent = chart.title;
    showKey(card, chart.key);
    card.lastChild.style.height = `${chart.height * zoom()}px`;
  });
  while (grid.children.length > charts.length) grid.lastChild.remove();
  await plotlyLoaded;
  const films = charts.map((chart) => chart.film).filter(Boolean).sort((a, b) => b.labels.length - a.labels.length);
  playerOf(grid, grid.isConnected && films[0], () => drawCards(grid));
  await drawCards(grid);
}

async function drawCards(grid) {
  for (const card of [...grid.children]) await drawCard(card);
}

async function drawCard(card) {
  const grid = card.parentElement, plot = card.lastChild, width = plot.offsetWidth;
  if (!card.isConnected) return;
  const { color, fontFamily } = getComputedStyle(grid);
  card.shown = atStep(card.chart, grid.player?.step);
  const look = color + zoom() + width + JSON.stringify(card.shown), isNew = !card.look, isResized = width !== card.width;
  if (card.look === look) return;
  Object.assign(card, { look, width });
  const { data, layout } = themed(card.shown, color, fontFamily, 13 * zoom());
  if (width) layout.width = width;
  if (width < NARROW_PX) wrapRowNames(layout);
  if (isResized || matchMedia("(prefers-reduced-motion: reduce)").matches) delete layout.transition;
  const drawn = Plotly.react(plot, data, layout, { displayModeBar: false, showTips: false });
  if (isNew || !layout.transition) await drawn;  // a chart that glides must not hold up the others
  if (isNew) plot.on("plotly_click", ({ points: [point] }) => card.chart.clickable && card.onCell?.(point.customdata ?? [point.y, point.x]));
  else if (isResized) await Plotly.redraw(plot);  // or a legend that now has fewer lines lies over the plot
}

// In a narrow chart, long names would leave no room for the plot. Each is broken at the space nearest its middle.
function wrapRowNames({ yaxis, height }) {
  const hasRoom = yaxis?.wholenames && height / yaxis.ticktext.length >= 28;
  if (!hasRoom || yaxis.ticktext.every((name) => name.length <= LONGEST_LINE)) return;
  yaxis.ticktext = yaxis.ticktext.map((name) => {
    const spaces = [...name.matchAll(/ /g)].map((space) => space.index), middle = name.length / 2;
    const [place] = spaces.sort((a, b) => Math.abs(a - middle) - Math.abs(b - middle));
    return name.length > LONGEST_LINE && place ? `${name.slice(0, place)}<br>${name.slice(place + 1)}` : name;
  });
  yaxis.tickfont = { size: 10 };
}
