const player = document.querySelector("audio");
let playing = null; // the section, and when to stop

function play(section, start, end) {
  const go = () => {
    player.currentTime = Math.max(0, start);
    player.play().catch(() => {});
    playing = { section, end };
  };
  player.onloadedmetadata = go;
  player.onerror = () => {
    section.querySelector(".play").textContent = "No sound: keep the audio folder beside this page";
  };
  if (player.getAttribute("src") !== section.dataset.sound || player.error) player.src = section.dataset.sound;
  else if (player.readyState) go();
}

setInterval(() => {
  if (!playing) return;
  const { section, end } = playing, now = player.currentTime;
  if (now >= end) player.pause();
  for (const lit of document.querySelectorAll(".playing")) lit.classList.remove("playing");
  if (player.paused) return void (playing = null);
  for (const word of section.querySelectorAll("button.word")) {
    if (word.dataset.start <= now && now < word.dataset.end) word.classList.add("playing");
  }
}, 15);

function sort(heading) {
  const table = heading.closest("table"), sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const cell = (row) => row.cells[heading.cellIndex];
  const value = (row) => cell(row).dataset.value ?? cell(row).textContent.trim();
  const compare = (a, b) =>
    "value" in cell(a).dataset ? value(a) - value(b) : value(a).localeCompare(value(b), "en", { numeric: true });
  // Blanks go last either way.
  const rows = [...table.tBodies[0].rows].sort((a, b) => !value(a) - !value(b) || sign * compare(a, b));
  for (const row of rows) table.tBodies[0].append(row);
}

document.addEventListener("click", ({ target }) => {
  const heading = target.closest("thead th"), button = target.closest("[data-sound] button");
  if (heading) sort(heading);
  if (!button) return;
  const section = button.closest("section");
  if (button.dataset.start) play(section, button.dataset.start - 0.05, Number(button.dataset.end) + 0.05);
  else if (playing?.section === section) player.pause();
  else play(section, 0, Infinity);
});
