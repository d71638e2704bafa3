// Draws the charts and works the controls. <html data-charts> says "drawn" at the end, or why not.
const axis = {
  automargin: true,
  exponentformat: "e",
  minexponent: 8,
  fixedrange: true,
  ticks: "",
  gridcolor: "#eceff3",
  linecolor: "#c9d0d8",
  zeroline: false,
  title: { standoff: 8 },
};
const template = {
  layout: {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#3d4957" },
    margin: { l: 8, r: 8, t: 8, b: 8 },
    colorway: ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"],
    hoverlabel: { bgcolor: "#fff", bordercolor: "#c9d0d8", font: { color: "#1c2530" } },
    dragmode: false, // so that a swipe over a chart scrolls the page
    hovermode: "closest",
    xaxis: axis,
    yaxis: axis,
  },
};

async function loadPlotly() {
  const text = atob(document.getElementById("plotly").textContent);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const script = document.createElement("script");
  script.textContent = await new Response(unpacked).text();
  document.head.append(script);
  script.remove();
}

async function drawCharts() {
  const charts = document.querySelectorAll(".chart");
  if (charts.length) await loadPlotly();
  for (const chart of charts) {
    const source = chart.firstElementChild.textContent;
    const { data, layout } = JSON.parse(source);
    const config = { responsive: true, displayModeBar: false };
    await Plotly.newPlot(chart, data, { template, ...layout }, config);
    makeScalable(chart);
    chart.on("plotly_afterplot", () => makeScalable(chart));
    chart.nextElementSibling.addEventListener("click", () => save(chart, JSON.parse(source)));
    await new Promise((resume) => setTimeout(resume)); // lets the reader scroll meanwhile
  }
}

// A chart is not redrawn for print, so the style sheet shrinks it to the paper.
function makeScalable(chart) {
  for (const svg of chart.querySelectorAll(".main-svg")) {
    svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`);
  }
}

// A saved picture leaves the page, so it gets a title and a key of its own.
async function save(chart, { data, layout, title }) {
  const alone = {
    ...layout,
    template,
    height: layout.height + 70,
    title: { text: title, x: 0.02, y: 1, yanchor: "top", pad: { t: 16 } },
    margin: { l: 24, r: 24, t: 70, b: 24 },
    showlegend: true,
  };
  const traces = data.map((one) => (one.type === "heatmap" ? { ...one, showscale: true } : one));
  const size = { format: "png", width: 1000, height: alone.height, scale: 2 };
  const link = document.createElement("a");
  link.href = await Plotly.toImage({ data: traces, layout: alone }, size);
  const name = `${document.querySelector("h1").textContent} ${chart.getAttribute("aria-label")}`;
  link.download = `${name.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 100)}.png`;
  link.click();
}

function compareTwo(section) {
  const { lines, pairs } = JSON.parse(section.querySelector("script").textContent);
  const choosers = [...section.querySelectorAll("select")];
  const show = () => {
    const [a, b] = choosers.map((chooser) => chooser.selectedIndex);
    choosers.forEach((chooser, at) => {
      section.querySelectorAll("th")[at + 1].textContent = `Cluster ${parseInt(chooser.value)}`;
    });
    const body = section.querySelector("tbody");
    body.replaceChildren();
    for (const line of pairs[[Math.min(a, b), Math.max(a, b)]] ?? []) {
      const [label, overall, ...values] = lines[line];
      const row = body.insertRow();
      for (const text of [label, values[a], values[b], overall]) row.insertCell().textContent = text;
    }
  };
  section.addEventListener("change", show);
  show();
}

// In a notebook's frame, following a link would load the notebook's own address.
for (const link of document.querySelectorAll('a[href^="#"]')) {
  link.addEventListener("click", (event) => {
    if (window.parent === window) return;
    event.preventDefault();
    document.getElementById(link.getAttribute("href").slice(1)).scrollIntoView();
  });
}

let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  for (const details of folded) details.open = true;
});
addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)));

document.querySelectorAll("#compare").forEach(compareTwo);
drawCharts().then(
  () => (document.documentElement.dataset.charts = "drawn"),
  (error) => (document.documentElement.dataset.charts = error),
);
