// Unpacks Plotly and draws every chart. <html data-charts> says "drawn" at the end, or why not.
const axis = {
  automargin: true,
  exponentformat: "e",
  minexponent: 8,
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
  await loadPlotly();
  for (const chart of document.querySelectorAll(".chart")) {
    const { data, layout } = JSON.parse(chart.firstElementChild.textContent);
    await Plotly.newPlot(chart, data, { template, ...layout }, {
      responsive: true,
      displaylogo: false,
      modeBarButtons: [["toImage"]],
      toImageButtonOptions: { filename: "chart", scale: 3 },
    });
    await new Promise((resume) => setTimeout(resume)); // lets the reader scroll meanwhile
  }
}

drawCharts().then(
  () => (document.documentElement.dataset.charts = "drawn"),
  (error) => (document.documentElement.dataset.charts = error),
);
