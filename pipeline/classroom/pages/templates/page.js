// What every page has: the player, tables that sort, and the calls that the app's own scripts share.
const player = document.querySelector("audio");
const playButton = document.querySelector("#play");
const position = document.querySelector("#position");
let stopAt = Infinity; // Where the word that is being played ends.

// Safari plays sound only from inside a click's own handler, so nothing here waits for the sound to load.
function play(sound, from, to) {
  if (!sound) return;
  if (player.getAttribute("src") !== sound || player.error) player.src = sound;
  if (from !== undefined) player.currentTime = from;
  stopAt = to;
  player.play().catch(() => {});
}

// While the whole reading plays, a click on a word goes on from there. Otherwise it plays only that word.
function playWord(word) {
  const [from, to] = word.dataset.play.split(" ").map(Number);
  const sound = word.closest("[data-sound]").dataset.sound;
  const goesOn = !player.paused && stopAt === Infinity && player.getAttribute("src") === sound;
  play(sound, from, goesOn ? Infinity : to);
}

function playOrPause() {
  if (!player.paused) player.pause();
  else play(player.getAttribute("src") || document.querySelector("[data-sound]").dataset.sound, undefined, Infinity);
}

function follow() {
  const now = player.currentTime;
  if (now >= stopAt) player.pause();
  position.max = player.duration || 0;
  position.value = now;
  document.querySelector("#time").value = `${now.toFixed(1)} s`;
  for (const word of document.querySelectorAll("[data-heard]")) {
    const [from, to] = word.dataset.play.split(" ").map(Number);
    word.classList.toggle("playing", !player.paused && from + 0.05 <= now && now < to - 0.05);
  }
}

if (player) {
  for (const event of ["play", "pause", "emptied", "loadedmetadata"]) {
    player.addEventListener(event, () => {
      playButton.textContent = player.paused ? "▶ Play" : "⏸ Pause";
      follow();
    });
  }
  player.addEventListener("error", () => (playButton.textContent = "No sound: its file is missing"));
  position.addEventListener("input", () => {
    stopAt = Infinity;
    player.currentTime = position.value;
    follow();
  });
  playButton.addEventListener("click", playOrPause);
  setInterval(() => player.paused || follow(), 20);
}

function sort(heading) {
  const table = heading.closest("table");
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const cell = (row) => row.cells[heading.cellIndex];
  const value = (row) => cell(row).dataset.value ?? cell(row).textContent.trim();
  const compare = (a, b) =>
    "value" in cell(a).dataset ? value(a) - value(b) : value(a).localeCompare(value(b), "en", { numeric: true });
  // Blanks go last either way.
  const rows = [...table.tBodies[0].rows].sort((a, b) => !value(a) - !value(b) || sign * compare(a, b));
  table.tBodies[0].append(...rows);
}

for (const heading of document.querySelectorAll(".sortable thead th")) {
  heading.tabIndex = 0;
  heading.title = "Sort";
  heading.addEventListener("click", () => sort(heading));
  heading.addEventListener("keydown", ({ key }) => key === "Enter" && sort(heading));
}

// Return the letter of a shortcut, or "" if the key is being typed into a field or belongs to the browser.
function shortcut(event) {
  const typing = event.target.matches("textarea, select, input:not([type=checkbox], [type=range])");
  return typing || event.ctrlKey || event.metaKey || event.altKey ? "" : event.key.toLowerCase();
}

document.addEventListener("click", (event) => {
  const word = event.target.closest("button[data-play]");
  if (word && !event.defaultPrevented) playWord(word);
});
document.addEventListener("keydown", (event) => {
  const key = shortcut(event);
  if (key === "p" && player) playOrPause();
  if (/^\d$/.test(key) && !event.repeat) document.querySelector(`[data-key="${key}"]`)?.click();
});
document.addEventListener("input", async ({ target }) => {
  if (!target.dataset.pupils) return;
  const typed = target.value;
  const options = await (await send(`${target.dataset.pupils}?search=${encodeURIComponent(typed)}`)).text();
  if (target.value !== typed) return;
  const select = target.form.querySelector("[data-pupil]");
  select.innerHTML = options;
  select.dispatchEvent(new Event("change", { bubbles: true }));
});

function showStatus(text, failed = false) {
  const status = document.querySelector("#status");
  status.textContent = text;
  status.className = failed ? "flag" : "hint";
}

// Ask the app for something. If it refuses, the error has its own words.
async function send(address, options = {}) {
  const response = await fetch(address, { ...options, headers: { Accept: "text/plain" } }).catch(() => {
    throw new Error("orfkit serve is not running. Start it again.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

// Changes are sent one at a time and in order. `fields` is called when its turn comes.
let saving = Promise.resolve();
let unsaved = 0;
let lastFailure = "";
function save(address, fields, then) {
  if (unsaved++ === 0) lastFailure = "";
  showStatus("Saving…");
  saving = saving.then(async () => {
    try {
      const body = fields();
      if (body) then(await (await send(address, { method: "POST", body: new URLSearchParams(body) })).json());
    } catch (error) {
      lastFailure = `Not saved: ${error.message}`;
    }
    unsaved--;
    if (lastFailure || !unsaved) showStatus(lastFailure || "Saved", Boolean(lastFailure));
  });
}
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
