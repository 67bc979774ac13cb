"use strict";
// Sorts and filters the page's tables, switches its pickers, and copies its commands. Cells are only ever set as text.

const firstRows = 25, moreRows = 200, longText = 64, narrowColumns = 4, printedColumns = 9;
const collator = new Intl.Collator("en", { numeric: true });

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// unpack reads rows that are JSON by column, gzipped, in URL-safe base64.
async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed.replaceAll("-", "+").replaceAll("_", "/")), c => c.charCodeAt(0));
  const columns = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  return columns[0].map((_, row) => columns.map(column => column[row]));
}

function numberIn(cell) {
  return parseFloat(cell.replace(/[$,%]/g, "").replace(/∞|inf/, "Infinity"));
}

// sorted keeps empty cells last in both directions.
function sorted(rows, column, numeric, direction) {
  const keyed = rows.filter(row => row[column] !== "").map(row => [numeric ? numberIn(row[column]) : row[column], row]);
  keyed.sort(([a], [b]) => direction * (numeric ? (a > b) - (a < b) : collator.compare(a, b)));
  return keyed.map(([, row]) => row).concat(rows.filter(row => row[column] === ""));
}

async function enliven(sheet) {
  const headers = [...sheet.querySelectorAll("th")], body = sheet.querySelector("tbody");
  const numeric = headers.map(header => header.classList.contains("number"));
  let rows = [...body.rows].map(row => [...row.cells].map(cell => cell.textContent));
  let limit = firstRows;
  // A wide table cuts long text until it is clicked; on a phone, a narrow one gives it a line of its own.
  const wide = headers.length > narrowColumns;
  sheet.classList.toggle("wide", wide);
  sheet.classList.toggle("prose", !wide && rows.some(row => row.at(-1).length > longText / 2));

  // In a wide table the first column stays in view, and so does a row's reason, on a line of its own.
  const reason = wide ? headers.findIndex(header => header.textContent === "reason") : -1;
  if (reason >= 0) headers[reason].hidden = true;
  const printNote = element("p", { className: "small print-note" });
  sheet.append(printNote);

  const filter = element("input", { type: "search", placeholder: "Filter rows", ariaLabel: "Filter rows", oninput: () => draw(firstRows) });
  const count = element("span", { className: "small" });
  const more = element("button", { className: "more", onclick: () => draw(limit + moreRows) }, "Show more rows");
  if ("searchable" in sheet.dataset) sheet.prepend(element("div", { className: "tools" }, filter, count));
  sheet.querySelector(".scroll").append(more);

  function draw(newLimit) {
    limit = newLimit;
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const found = words.length === 0 ? rows : rows.filter(row => {
      const text = row.join("\n").toLowerCase();
      return words.every(word => text.includes(word));
    });
    const cell = (text, i) => element("td", numeric[i] ? { className: "number" } : text.length > longText ? { className: "long", tabIndex: wide ? 0 : -1 } : {}, text);
    body.replaceChildren(...found.slice(0, limit).flatMap(row => {
      const line = element("tr", {}, ...row.map(cell));
      if (reason >= 0) line.cells[reason].hidden = true;
      return row[reason] ? [line, element("tr", { className: "why" }, element("td", { colSpan: row.length }, element("div", {}, row[reason])))] : line;
    }));
    const printed = Math.min(limit, found.length);
    printNote.textContent = [
      printed < rows.length ? `This printout has ${printed} of the table's ${rows.length.toLocaleString("en")} rows.` : "",
      headers.length > printedColumns ? `Only the first ${printedColumns} of its ${headers.length} columns are printed.` : "",
    ].join(" ").trim();
    count.textContent = (words.length > 0 ? found.length.toLocaleString("en") + " of " : "") + rows.length.toLocaleString("en") + " rows";
    more.hidden = found.length <= limit;
  }

  headers.forEach((header, column) => header.replaceChildren(element("button", {
    onclick() {
      const ascending = header.ariaSort !== "ascending";
      headers.forEach(other => { other.ariaSort = null; });
      header.ariaSort = ascending ? "ascending" : "descending";
      rows = sorted(rows, column, numeric[column], ascending ? 1 : -1);
      draw(firstRows);
      sheet.querySelector(".scroll").scrollTop = 0;
    },
  }, header.textContent)));

  draw(firstRows);
  if (sheet.dataset.packed) {
    const rest = await unpack(sheet.dataset.packed);
    rows = rows.concat(rest);
    draw(limit);
  }
}

// The promise tells anything that drives the page when its tables are complete.
window.ready = Promise.all([...document.querySelectorAll(".sheet")].map(enliven));

for (const command of navigator.clipboard ? document.querySelectorAll(".command") : []) {
  const copy = element("button", {
    onclick: () => navigator.clipboard.writeText(command.querySelector("pre").textContent)
      .then(() => "Copied", () => "Not allowed")
      .then(outcome => { copy.textContent = outcome; }),
  }, "Copy");
  command.append(copy);
}

for (const picker of document.querySelectorAll(".picker")) {
  const select = picker.querySelector("select");
  select.oninput = () => picker.querySelectorAll(":scope > div").forEach((figure, i) => { figure.hidden = i !== select.selectedIndex; });
}

for (const file of document.querySelectorAll(".file")) {
  const summary = file.querySelector("summary"), text = file.querySelector("pre").textContent;
  summary.append(element("a", { download: summary.textContent, href: "data:application/octet-stream," + encodeURIComponent(text) }, "Download"));
}
