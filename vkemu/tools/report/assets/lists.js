// The three lists, which make elements only for the rows in sight, and the details of the selection.
{
  const [ROW, MOST_DETAILS] = [22, 40];
  const LIST_COLORS = [null, "#9fb0c4", COLORS.submission];
  const shortName = (row) => row.name.replace("CommandBuffer.", "");
  const labelOf = (row) => (row.command && row.list !== PACKETS ? row.label : "");
  const title = (row) => (row.list === CALLS ? h("span", null, shortName(row)) : term(row.name));

  function detailOf(row) {
    if (row.list !== HARDWARE || row.start == null || row.detail) return row.detail;
    return row.end > row.start ? `${number(row.end - row.start)} cycles from ${number(row.start)}` : `at ${number(row.start)}`;
  }

  function rowElement(row, index) {
    const state = selection.lit.has(row) ? "lit" : selection.causes.has(row) ? "cause" : "";
    return h("div", { class: `row ${state} ${row === selection.row ? "chosen" : ""}`, style: `top: ${index * ROW}px`, onclick: () => select(row) },
      h("span", { class: "id" }, row.command ? `#${row.command}` : ""),
      row.list === HARDWARE && swatch(COLORS[row.name.replace(" stage", "")] ?? LIST_COLORS[row.list]),
      title(row),
      h("span", { class: "rest" }, detailOf(row), labelOf(row) && h("span", { class: "tag" }, labelOf(row))));
  }

  function matches(row, words) {
    const text = `#${row.command} ${row.name} ${row.label} ${row.detail}`.toLowerCase();
    return words.every((word) => text.includes(/^#\d+$/.test(word) ? `${word} ` : word));
  }

  for (const list of [CALLS, PACKETS, HARDWARE]) {
    const element = $(`list-${list}`), all = rows.filter((row) => row.list === list), sheet = h("div");
    let shown = all;
    element.append(sheet);
    sheet.style.height = `${all.length * ROW}px`;
    element.scrollTop = (all.findIndex((row) => row.command) - 2) * ROW;

    const paint = () => {
      const first = Math.floor(element.scrollTop / ROW), count = Math.ceil(element.clientHeight / ROW) + 1;
      fill(sheet, shown.slice(first, first + count).map((row, at) => rowElement(row, first + at)));
    };
    const update = () => {
      const words = $("search").value.toLowerCase().split(" ").filter(Boolean), only = $("only-selected").checked && selection.row;
      shown = all.filter((row) => (!only || selection.lit.has(row) || selection.causes.has(row)) && (!words.length || matches(row, words)));
      sheet.replaceChildren();  // Old rows would hold the list scrolled past its new end.
      sheet.style.height = `${shown.length * ROW}px`;
      const wanted = selection.row?.list === list ? shown.indexOf(selection.row) : shown.findIndex((row) => selection.lit.has(row));
      const offset = wanted * ROW - element.scrollTop;
      if (wanted >= 0 && (offset < 0 || offset > element.clientHeight - (selection.row.list === list ? 1 : 5) * ROW)) {
        element.scrollTop = (wanted - 4) * ROW;
      }
      $(`count-${list}`).textContent = shown.length < all.length ? `${number(shown.length)} of ${number(all.length)}` : number(all.length);
      paint();
    };
    element.onscroll = paint;
    element.onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key], next = step && shown[shown.indexOf(selection.row) + step];
      if (next) event.preventDefault(), select(next);
    };
    $("search").addEventListener("input", update);
    $("only-selected").addEventListener("change", update);
    views.push(update);
  }

  function described(someRows) {
    const lines = someRows.slice(0, MOST_DETAILS).map((row) => h("p", null, h("b", null, title(row)), " ", h("span", { class: "dim" }, detailOf(row))));
    return [lines, someRows.length > MOST_DETAILS && h("p", { class: "dim" }, `and ${number(someRows.length - MOST_DETAILS)} more`)];
  }

  views.push(() => {
    if (!selection.row) return fill($("details"), empty("Select a call, a packet or some work, to see its packets and its counters."));
    const lit = [...selection.lit], of = (list) => lit.filter((row) => row.list === list), { label, command } = selection.row;
    const causes = [...selection.causes].sort((one, other) => one.id - other.id);
    const counted = countersOf(lit.some(isStage) ? lit.filter(isStage) : lit.filter((row) => row.name === "submission"));
    fill($("details"),
      h("div", { id: "details-call" }, h("h3", null, command ? `Command #${command}` : "Event", h("small", null, label)), described(of(CALLS)),
        causes.length > 0 && [h("h3", null, term("set off by")), described(causes)]),
      h("div", { id: "details-packets" }, h("h3", null, term("packets")), of(PACKETS).length ? described(of(PACKETS)) : h("p", { class: "dim" }, "None.")),
      h("div", { id: "details-work" }, h("h3", null, term("hardware work")), of(HARDWARE).length ? described(of(HARDWARE)) : h("p", { class: "dim" }, "None."),
        countList(counted)));
  });
}
