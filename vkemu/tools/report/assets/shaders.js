// Each shader as source, SPIR-V and machine code, with where its cycles went.
{
  const REASONS = {
    "issue": COLORS.vertex, "stall.pipe": "#2f7f5b", "stall.dependency": COLORS.invalidate, "stall.memory": COLORS.flush,
    "stall.texture": COLORS.pixel, "stall.shared": COLORS.transfer, "stall.barrier": COLORS.bubble, "stall.input": COLORS.pass,
    "stall.traversal": COLORS.compute, "stall.matrix": COLORS.drain,
  };
  const MOST_LINES = 6000, names = Object.keys(REASONS);
  const add = (totals, cycles) => names.forEach((name) => (totals[name] = (totals[name] ?? 0) + (cycles[name] ?? 0)));
  const total = (cycles) => sum(Object.values(cycles ?? {}));
  const split = (cycles = {}, whole) => bar(names.map((name) => [REASONS[name], cycles[name]]), whole,
    names.filter((name) => cycles[name]).map((name) => `${name}: ${number(cycles[name])} cycles`).join("\n") || null);
  let shown;

  function listings(shader) {
    if (!shader.code) return empty("Its listings are left out, to keep the file small.");
    const byLine = new Map(), lines = [];
    for (const { place, cycles } of shader.code.filter((each) => each.place)) {
      add(byLine.get(`${place}`) ?? byLine.set(`${place}`, {}).get(`${place}`), cycles);
    }
    const light = (place, clicked) => {
      const lit = lines.filter(([element, own]) => element.classList.toggle("lit", Boolean(place) && own === place));
      const other = lit.find(([element]) => element.parentNode !== clicked.parentNode)?.[0];
      if (other) other.parentNode.scrollTop = other.offsetTop - 120;
    };
    const line = (place, ...children) => {
      const element = h("div", { class: "line", onclick: () => light(place, element) }, children);
      return lines.push([element, place]), element;
    };
    const [hottestLine, hottest] = [most([...byLine.values()].map(total)), most(shader.code.map((each) => total(each.cycles)))];
    const source = Object.entries(shader.files ?? {}).map(([file, texts]) => [
      h("div", { class: "line" }, h("span", { class: "id" }), h("b", null, file)),
      texts.slice(0, MOST_LINES).map((text, at) =>
        line(`${[file, at + 1]}`, h("span", { class: "id" }, at + 1), split(byLine.get(`${[file, at + 1]}`), hottestLine), text)),
    ]);
    const code = shader.code.slice(0, MOST_LINES).map(({ text, place, cycles }, at) =>
      line(place && `${place}`, h("span", { class: "id" }, at), h("span", { class: "count" }, number(total(cycles))), split(cycles, hottest),
        term(`isa ${text.split(" ")[0]}`, text.split(" ")[0]), text.replace(/^\S+/, "")));
    const panel = (name, content, note) => h("div", { class: "panel" }, h("h3", null, term(name), h("small", null, note)), content);
    return h("div", { class: "columns" },
      panel("source", h("div", { class: "listing" }, source.length ? source : empty(shader.files ? "The module has no source text. glslangValidator -g keeps it." : "Too long to include."))),
      panel("SPIR-V", shader.spirv ? h("pre", { class: "listing" }, shader.spirv) : h("div", { class: "listing" }, empty(shader.files ? "The hardware has only the binary." : "Too long to include."))),
      panel("ISA", h("div", { class: "listing", id: "isa" }, code, shader.code.length > MOST_LINES && empty("The rest is left out.")), "with each instruction's SIMD cycles"));
  }

  function show(shader) {
    if (!shader || shader === shown) return;
    shown = shader;
    light((each) => each === shader);
    fill($("shader"),
      h("p", { class: "legend" }, Object.entries(shader.statistics).map(([name, value]) =>
        h("span", null, term(name, name.replaceAll("_", " ")), " ", h("b", null, value)))),
      listings(shader),
      h("p", { class: "legend" }, names.map((name) => h("span", null, swatch(REASONS[name]), term(name)))));
  }

  const longest = most(data.shaders.map((each) => total(each.cycles)));
  const light = table($("shader-table"), data.shaders, [
    ["shader", (each) => [each.name, h("span", { class: "tag" }, each.pipelines.filter((name) => `${name}.spv` !== each.name).join(", "))]],
    ["stage", (each) => each.stage],
    numbers("waves", (each) => each.waves),
    numbers("lanes", (each) => each.lanes / each.waves, (lanes) => lanes.toFixed(1)),
    numbers("registers", (each) => each.statistics.vector_registers),
    numbers("occupancy", (each) => each.statistics.waves_per_simd, String),
    numbers("SIMD cycles", (each) => total(each.cycles)),
    ["stalls", (each) => split(each.cycles, longest)],
  ], show, "No shader ran.");
  views.push(() => show(data.shaders.find((each) => each.commands.includes(selection.command)) ?? shown ?? data.shaders[0]));
}
