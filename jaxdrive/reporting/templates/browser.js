"use strict";
const element = (name) => document.getElementById(`browser-${name}`);
const { count, series, crop, layers, frames } = JSON.parse(element("content").textContent);
const [method, target, order, scrub, opacity, plot] =
  ["method", "target", "order", "scrub", "opacity", "plot"].map(element);

const error = (frame) => (frame.true == null ? -1 : Math.abs(frame.predicted - frame.true));
const orders = {
  time: (a, b) => a.place - b.place,
  error: (a, b) => error(b) - error(a),
  steering: (a, b) => Math.abs(b.true) - Math.abs(a.true),
};
const signed = (value) => (value < 0 ? "" : "+") + value.toFixed(3);
const percent = (share) => `${100 * share}%`;

function outputName(name) {
  if (name === "label") return "evidence for the predicted class";
  return `${name.includes(":") ? "evidence for" : "predicted"} ${name}`;
}

function offer(select, names) {
  const chosen = select.value;
  select.replaceChildren(...[...new Set(names)].map((name) => new Option(name)));
  if (names.includes(chosen)) select.value = chosen;
}

function show() {
  const frame = frames[scrub.value];
  offer(target, layers.filter((it) => it.method === method.value).map((it) => it.target));
  const layer = layers.findIndex((it) => it.method === method.value && it.target === target.value);
  element("frame").src = frame.picture;
  element("map").src = frame.maps[frame.mapOfLayer[layer]];
  element("map").style.opacity = opacity.value;
  element("key").textContent = layers[layer].key;
  element("id").textContent = frame.id;
  element("readings").textContent = [
    frame.true != null && `true steering ${signed(frame.true)}`,
    frame.predicted != null && `predicted ${signed(frame.predicted)}`,
    frame.true != null && `error ${error(frame).toFixed(3)}`,
    frame.label && `true class ${frame.label}`,
    target.value !== "steer" && `${outputName(target.value)} ${frame.values[target.value]}`,
  ].filter(Boolean).join(", ");
  element("cursor").style.left = percent((frame.place + 0.5) / count);
}

// One stroke for each column of pixels, so that 100,000 frames draw as quickly as 100.
function drawPlot() {
  const width = (plot.width = plot.clientWidth * devicePixelRatio);
  const height = (plot.height = plot.clientHeight * devicePixelRatio);
  const pen = plot.getContext("2d");
  const reach = Object.values(series).flat().reduce((most, it) => Math.max(most, Math.abs(it)), 1e-3);
  const y = (value) => height * (0.46 - (0.44 * value) / reach);
  pen.lineWidth = devicePixelRatio;
  for (const [name, colour] of [["true", "#59636e"], ["predicted", "#0969dab0"]]) {
    const columns = new Map();
    (series[name] ?? []).forEach((value, place, all) => {
      const x = Math.floor((width * (place + 0.5)) / all.length);
      const [low, high] = columns.get(x) ?? [value, value];
      if (value !== null) columns.set(x, [Math.min(low, value), Math.max(high, value)]);
    });
    pen.strokeStyle = colour;
    pen.beginPath();
    for (const [x, ends] of columns) ends.forEach((value) => pen.lineTo(x, y(value)));
    pen.stroke();
  }
  pen.fillStyle = "#59636e";
  for (const { place } of frames) {
    pen.fillRect((width * (place + 0.5)) / count, 0.95 * height, devicePixelRatio, height);
  }
}

plot.onpointerdown = plot.onpointermove = (event) => {
  if (!event.buttons) return;
  const place = (count * event.offsetX) / plot.clientWidth - 0.5;
  const distances = frames.map((frame) => Math.abs(frame.place - place));
  scrub.value = distances.indexOf(Math.min(...distances));
  show();
};
order.onchange = () => {
  frames.sort(orders[order.value]);
  scrub.value = 0;
  show();
};
method.onchange = target.onchange = scrub.oninput = opacity.oninput = show;

Object.assign(element("map").style, {
  top: percent(crop.top),
  left: percent(crop.left),
  height: percent(crop.bottom - crop.top),
  width: percent(crop.right - crop.left),
});
offer(method, layers.map((it) => it.method));
new ResizeObserver(drawPlot).observe(plot);
show();
