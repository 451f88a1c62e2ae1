// Readies the page for paper: light, as wide as a sheet, and with nothing folded away.
"use strict";

let folded = [];

window.addEventListener("beforeprint", () => {
  document.documentElement.classList.add("printing");
  folded = [...document.querySelectorAll("details:not([open])")];
  for (const one of folded) one.open = true;
});

window.addEventListener("afterprint", () => {
  document.documentElement.classList.remove("printing");
  for (const one of folded) one.open = false;
});
