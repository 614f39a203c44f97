// The engines' work against the GPU's clock, on a canvas.
{
  const [RULER, LANE, MOST_LANES] = [24, 20, 4];
  const PARTS = ["drain", "flush", "invalidate", "decompress"];
  const canvas = $("lanes"), pen = canvas.getContext("2d"), whole = Math.max(data.cycles, 1);
  const tracks = [];
  let height = RULER, from = 0, to = whole;

  // What overlaps goes in the next lane, until there are no more. Short slices are drawn last, on top.
  function addTrack(name, slices, title) {
    if (!slices.length) return;
    const ends = [], crowded = new Set();
    for (const slice of slices.sort((one, other) => one.start - other.start)) {
      const free = ends.findIndex((end) => end <= slice.start);
      slice.lane = free >= 0 ? free : ends.length < MOST_LANES ? ends.length : ends.indexOf(Math.min(...ends));
      if (ends[slice.lane] > slice.start) crowded.add(slice.lane);
      ends[slice.lane] = Math.max(ends[slice.lane] ?? 0, slice.end);
    }
    slices.sort((one, other) => other.end - other.start - (one.end - one.start));
    for (const slice of slices) slice.isCrowded = crowded.has(slice.lane); // Their names would print over one another.
    const size = ends.length * LANE + 6;
    tracks.push({ top: height + 3, size, slices });
    $("lane-names").append(h("div", { style: `height: ${size}px`, class: title && "queue" }, term(name, title)));
    height += size;
  }

  $("lane-names").append(h("div", { style: `height: ${RULER}px` }, term("cycles")));
  for (const [ring, queue] of Object.entries(data.queues)) {
    const own = rows.filter((row) => row.list === HARDWARE && row.ring === Number(ring));
    const slices = (kind, isWanted, text) =>
      own.filter(isWanted).map((row) => ({ row, start: row.start, end: row.end, kind: kind ?? row.name, text: text(row) }));
    addTrack("paging", slices("paging", (row) => row.name === "paging" && row.end > row.start, () => "paging"), queue);
    addTrack("queue", slices("submission", (row) => row.name === "submission", () => "submission"), queue);
    const passes = data.works.filter((work) => work.is_pass && work.ring === Number(ring));
    addTrack("passes", passes.map((work) => ({ work, start: work.start, end: work.end, kind: "pass", text: work.name })));
    for (const stage of ["vertex", "pixel", "compute", "transfer"]) {
      addTrack(`${stage} stage`, slices(stage, (row) => row.name === `${stage} stage`, (row) => nameOf(row.command, row.label)));
    }
    const stalls = slices(null, (row) => PARTS.includes(row.name) && row.end > row.start, (row) => row.name);
    addTrack("barriers", stalls.map((slice) => ({ ...slice, isBackground: !countersOf([slice.row]).holds })));
  }
  fill($("timeline-legend"), [...PARTS, "bubble"].map((name) => h("span", null, swatch(COLORS[name]), term(name))));

  const xOf = (cycle) => ((cycle - from) / (to - from)) * canvas.clientWidth;
  const cycleAt = (x) => from + (x / canvas.clientWidth) * (to - from);
  const isLit = (slice) => (slice.work ? slice.work === selection.work : selection.lit.has(slice.row));

  function drawRuler() {
    const rough = ((to - from) * 110) / canvas.clientWidth, power = 10 ** Math.floor(Math.log10(rough));
    const step = Math.max([1, 2, 5, 10].map((each) => each * power).find((each) => each >= rough), 1);
    for (let cycle = Math.ceil(from / step) * step; cycle < to; cycle += step) {
      pen.fillStyle = "#ffffff12";
      pen.fillRect(Math.round(xOf(cycle)), 0, 1, height);
      pen.fillStyle = "#8f9bab";
      pen.fillText(number(cycle), xOf(cycle) + 4, 15);
    }
  }

  function drawSlice(slice, y) {
    const left = Math.max(xOf(slice.start), -1), width = Math.max(Math.min(xOf(slice.end), canvas.clientWidth + 1) - left, 1);
    pen.fillStyle = COLORS[slice.kind];
    if (slice.isBackground) return pen.fillRect(left, y + LANE / 2 - 3, width, 4);
    pen.fillRect(left, y, width - (width > 3), LANE - 2);
    if (isLit(slice)) pen.strokeRect(left, y, width, LANE - 2);
    const letters = Math.floor((width - 8) / 6.5);
    pen.fillStyle = slice.kind === "submission" || pen.globalAlpha < 1 ? "#fff" : "#0b0f14";
    if (letters > 2 && (!slice.isCrowded || isLit(slice))) pen.fillText(slice.text.length > letters ? `${slice.text.slice(0, letters - 1)}…` : slice.text, left + 5, y + 13);
  }

  function draw() {
    if (!canvas.clientWidth) return;
    canvas.style.height = `${height}px`;
    [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, height * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    [pen.font, pen.strokeStyle] = ["11px system-ui, sans-serif", "#fff"];
    drawRuler();
    for (const [start, end] of data.bubbles) {
      const width = Math.max(xOf(end) - xOf(start), 0.5);
      pen.fillStyle = `${COLORS.bubble}40`;
      pen.fillRect(xOf(start), RULER, width, height);
      pen.fillStyle = COLORS.bubble;
      pen.fillRect(xOf(start), RULER - 4, width, 4);
    }
    const hasLit = tracks.some((track) => track.slices.some(isLit));
    for (const lit of [false, true]) {
      pen.globalAlpha = hasLit && !lit ? 0.55 : 1;
      for (const { top, slices } of tracks) {
        for (const slice of slices) {
          if (slice.end >= from && slice.start <= to && isLit(slice) === lit) drawSlice(slice, top + slice.lane * LANE);
        }
      }
    }
    canvas.dataset.range = `${Math.round(from)} ${Math.round(to)}`;
  }

  function show(start, end) {
    const span = Math.min(Math.max(end - start, 16), whole);
    from = Math.min(Math.max(start, 0), whole - span);
    to = from + span;
    draw();
  }
  const zoom = (factor, at = (from + to) / 2) => show(at - (at - from) * factor, at + (to - at) * factor);

  function sliceAt({ offsetX, offsetY }) {
    const track = tracks.find(({ top, size }) => offsetY >= top && offsetY < top + size - 3);
    const [early, late] = [cycleAt(offsetX - 2), cycleAt(offsetX + 2)];
    return track?.slices.findLast(
      (slice) => slice.lane === Math.floor((offsetY - track.top) / LANE) && slice.start <= late && slice.end >= early);
  }

  canvas.tipAt = (event) => {
    const slice = sliceAt(event), cycle = cycleAt(event.offsetX);
    const bubble = data.bubbles.find(([start, end]) => start <= cycle && cycle <= end);
    const lasts = (cycles) => `${number(cycles)} cycles, ${(cycles / data.mhz).toPrecision(3)} µs`;
    if (!slice) return bubble && `Bubble of ${lasts(bubble[1] - bubble[0])}\n${terms.get("bubble")}`;
    const command = (slice.work ?? slice.row).command;
    return `${command ? `#${command} ` : ""}${slice.text}\n${lasts(slice.end - slice.start)}, from ${number(slice.start)}`;
  };

  let grab = null;
  canvas.onpointerdown = (event) => {
    grab = { x: event.offsetX, cycle: cycleAt(event.offsetX), hasMoved: false };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!grab || !(grab.hasMoved ||= Math.abs(event.offsetX - grab.x) > 3)) return;
    const shift = grab.cycle - cycleAt(event.offsetX);
    show(from + shift, to + shift);
  };
  canvas.onpointerup = (event) => {
    const slice = sliceAt(event);
    if (grab && !grab.hasMoved) slice?.work ? selectCommand(slice.work.command, slice.work) : select(slice?.row);
    grab = null;
  };
  canvas.onpointercancel = () => (grab = null);
  canvas.ondblclick = (event) => {
    const { start, end } = sliceAt(event) ?? { start: 0, end: whole };
    show(start - (end - start) / 10, end + (end - start) / 10);
  };
  canvas.addEventListener("wheel", (event) => {
    if (!(event.ctrlKey || event.metaKey || event.shiftKey)) return;
    event.preventDefault();
    zoom(Math.exp(Math.max(Math.min(event.deltaY || event.deltaX, 60), -60) / 150), cycleAt(event.offsetX));
  }, { passive: false });
  $("zoom-in").onclick = () => zoom(0.5);
  $("zoom-out").onclick = () => zoom(2);
  $("zoom-all").onclick = () => show(0, whole);
  addEventListener("resize", draw);
  views.push(draw);
}
