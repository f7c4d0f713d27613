for (const chart of document.querySelectorAll("svg[data-readings]")) {
  const readings = JSON.parse(chart.dataset.readings);
  let at = readings.length - 1;
  const read = (index) => {
    at = Math.max(0, Math.min(readings.length - 1, index));
    chart.querySelector(".cursor").setAttribute("transform", `translate(${readings[at][0]})`);
    chart.nextElementSibling.textContent = readings[at][1];
  };
  chart.addEventListener("pointermove", (event) => {
    const x = new DOMPoint(event.clientX, event.clientY).matrixTransform(chart.getScreenCTM().inverse()).x;
    const first = readings[0][0], last = readings.at(-1)[0];
    read(Math.round(((x - first) / (last - first)) * (readings.length - 1)));
  });
  chart.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) read(at + step);
  });
}
document.getElementById("filter")?.addEventListener("input", (event) => {
  const wanted = event.target.value.toLowerCase();
  for (const item of document.querySelectorAll("[data-site]")) {
    item.hidden = !item.dataset.site.toLowerCase().includes(wanted);
  }
});
