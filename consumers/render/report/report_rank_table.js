// Sorts the table of ranks by the heading that is chosen. A cell with no value goes last, in either direction.
(() => {
  const table = document.getElementById("ranks");
  if (!table) return;
  const headings = [...table.tHead.rows[0].cells];
  const byRank = [...table.tBodies[0].rows];
  const collator = new Intl.Collator("en", { numeric: true }); // so that node2 comes before node10

  function sortBy(heading, column) {
    const isWords = heading.classList.contains("words");
    const before = heading.getAttribute("aria-sort");
    // Of a figure, the largest is what one looks for.
    const rises = before ? before === "descending" : isWords || column === 0;
    const compare = isWords ? collator.compare : (one, other) => one - other;
    const keyed = byRank.map((row) => ({ row, key: isWords ? row.cells[column].textContent : row.cells[column].dataset.key }));
    keyed.sort((one, other) => (one.key && other.key ? compare(one.key, other.key) * (rises ? 1 : -1) : !one.key - !other.key));
    table.tBodies[0].replaceChildren(...keyed.map(({ row }) => row));
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", rises ? "ascending" : "descending");
  }

  headings[0].setAttribute("aria-sort", "ascending");
  // A selection is of the ranks that stand out, so it opens with the largest of its first figure.
  const firstFigure = headings.findIndex((heading) => heading.textContent === "Outside MPI");
  if (document.querySelector(".selection") && firstFigure > 0) sortBy(headings[firstFigure], firstFigure);
  headings.forEach((heading, column) => heading.firstChild.addEventListener("click", () => sortBy(heading, column)));
})();
