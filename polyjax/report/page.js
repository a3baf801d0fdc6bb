// Users' text reaches the page through textContent alone, so it stays text.
"use strict";

function showValuesUnderPointer(picture) {
  const curves = JSON.parse(picture.querySelector("script").textContent);
  const tip = picture.querySelector(".tip");
  picture.addEventListener("pointermove", (event) => {
    const frame = picture.getBoundingClientRect();
    let nearest = { distance: 40 };
    for (const curve of curves) {
      curve.places.forEach(([left, top], index) => {
        const distance = Math.hypot(
          frame.left + (left / 100) * frame.width - event.clientX,
          frame.top + (top / 100) * frame.height - event.clientY,
        );
        if (distance < nearest.distance) nearest = { distance, curve, index, left, top };
      });
    }
    tip.hidden = !nearest.curve;
    if (!nearest.curve) return;
    const { curve, index, left, top } = nearest;
    const shown = (value) => (Number.isInteger(value) ? value : Number(value.toPrecision(4)));
    const lines = curve.values[index].map((value, axis) => `${curve.labels[axis]}: ${shown(value)}`);
    tip.firstChild.textContent = [curve.name, ...lines].filter(Boolean).join("\n");
    tip.classList.toggle("right", left > 55);
    Object.assign(tip.style, { left: `${left}%`, top: `${top}%` });
  });
  picture.addEventListener("pointerleave", () => (tip.hidden = true));
}

function showView(element) {
  const { scenes, legends, first } = JSON.parse(element.querySelector("script").textContent);
  const [slider, title, menu, plot] = ["input", "output", "select", ".plot"].map((part) =>
    element.querySelector(part),
  );
  const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const hidden = new Set();
  // plotly scales a box to the volume of a unit cube, so a long one needs more distance.
  const sides = scenes[first].cell.map((vector) => Math.hypot(...vector));
  const away = Math.hypot(...sides) / Math.cbrt(sides[0] * sides[1] * sides[2]) / Math.sqrt(3);
  // Without this, a button offers to upload the beads.
  const config = { showSendToCloud: false, displaylogo: false, responsive: true };

  function trace(cell, corners) {
    const along = (axis) =>
      corners.map((f) => f && f[0] * cell[0][axis] + f[1] * cell[1][axis] + f[2] * cell[2][axis]);
    return { type: "scatter3d", hoverinfo: "skip", x: along(0), y: along(1), z: along(2) };
  }

  function draw() {
    const scene = scenes[slider.value];
    const [colouring, legend] = legends[menu.selectedIndex];
    const fractions = new Uint16Array(bytes(scene.fractions).buffer);
    const classes = bytes(scene.classes[colouring]);
    const members = legend.map(() => []);
    classes.forEach((kind, bead) =>
      members[kind].push([0, 1, 2].map((axis) => fractions[3 * bead + axis] / 65535)),
    );
    const size = Math.min(7, Math.max(2.5, 70 / Math.cbrt(classes.length)));
    const beads = legend.map(([name, color], kind) => ({
      ...trace(scene.cell, members[kind]),
      name,
      mode: "markers",
      visible: members[kind].length > 0 && (hidden.has(name) ? "legendonly" : true),
      marker: { color, size: kind ? size : size / 2, opacity: kind ? 1 : 0.45 },
    }));
    const edges = [0, 1, 2, 3, 4, 5, 6, 7].flatMap((corner) =>
      [1, 2, 4]
        .filter((step) => !(corner & step))
        .flatMap((step) => [corner, corner | step].map((c) => [c & 1, (c >> 1) & 1, c >> 2]).concat([null])),
    );
    const box = { ...trace(scene.cell, edges), mode: "lines", showlegend: false, line: { color: "#1c2733" } };
    const axis = { showbackground: false, showspikes: false, showgrid: false, zeroline: false };
    const camera = { eye: { x: 0.9 * away, y: -2.2 * away, z: 0.7 * away } };
    const layout = {
      margin: { l: 0, r: 0, t: 0, b: 0 },
      showlegend: true,
      legend: { itemsizing: "constant", y: 0.9 },
      scene: { aspectmode: "data", camera, xaxis: axis, yaxis: { ...axis }, zaxis: { ...axis } },
      uirevision: "kept",
    };
    title.textContent = scene.title;
    return Plotly.react(plot, [...beads, box], layout, config);
  }

  for (const [name] of legends) menu.add(new Option(name));
  Object.assign(slider, { max: scenes.length - 1, value: first, disabled: scenes.length < 2 });
  slider.addEventListener("input", draw);
  menu.addEventListener("change", draw);
  draw().then(() =>
    plot.on("plotly_legendclick", ({ data, curveNumber }) => {
      if (!hidden.delete(data[curveNumber].name)) hidden.add(data[curveNumber].name);
      draw();
      return false;
    }),
  );
}

document.querySelectorAll(".picture").forEach(showValuesUnderPointer);
document.querySelectorAll(".view").forEach(showView);
