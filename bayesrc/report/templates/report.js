// Sort the table of subjects by the column whose heading is pressed. Empty cells always go last.
for (const table of document.querySelectorAll(".subjects table")) {
  const headings = [...table.tHead.rows[0].cells];
  const body = table.tBodies[0];
  const natural = new Intl.Collator(undefined, { numeric: true });
  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    button.addEventListener("click", () => {
      const direction = heading.ariaSort === "ascending" ? -1 : 1;
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.ariaSort = direction > 0 ? "ascending" : "descending";
      const rows = [...body.rows];
      const numeric = rows.some((row) => "value" in row.cells[column].dataset);
      const keyed = rows.map((row) => {
        const cell = row.cells[column];
        return { row, key: numeric ? cell.dataset.value : cell.textContent.trim() };
      });
      const compare = numeric ? (a, b) => a - b : natural.compare;
      keyed.sort((a, b) => (a.key && b.key ? direction * compare(a.key, b.key) : !a.key - !b.key));
      body.append(...keyed.map(({ row }) => row));
    });
  });
}
