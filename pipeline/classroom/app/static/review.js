// Correcting one reading. The server counts it again after each change, and sends back the page's body.
const reading = document.querySelector("#reading");
const KEYS = { c: "correct", m: "misread", x: "misread", o: "omitted", s: "self-corrected" };
const ownChanges = []; // Undo takes back this tab's own changes first.
let selected = null;

const words = () => [...reading.querySelectorAll("[data-word]")];

// Only the selected word is a stop for the Tab key. The arrow keys reach the others.
function select(index, focus) {
  const all = words();
  selected = index === null ? null : Math.max(0, Math.min(index, all.length - 1));
  all.forEach((word, at) => {
    word.classList.toggle("selected", at === selected);
    word.tabIndex = at === (selected ?? 0) ? 0 : -1;
  });
  if (focus) all[selected]?.focus();
}

function show(answer) {
  const hadFocus = document.activeElement.matches("[data-word]");
  const wasOpen = reading.querySelector("#more").open;
  reading.innerHTML = answer.html;
  reading.querySelector("#more").open = wasOpen;
  if (answer.sound && !reading.dataset.sound) player.src = reading.dataset.sound = answer.sound;
  if (answer.change) ownChanges.push(answer.change);
  settle(hadFocus);
}

let polling;
function settle(focus) {
  select(selected, focus);
  const wcpm = reading.querySelector("#wcpm b");
  document.querySelector("#total").textContent = wcpm ? `${wcpm.textContent} WCPM` : "";
  clearTimeout(polling);
  if (reading.querySelector("#waiting")) polling = setTimeout(poll, 150);
}

async function poll() {
  try {
    const answer = await (await send(`${reading.dataset.address}/body`)).json();
    if (!answer.waiting) return show(answer);
    reading.querySelector("#waiting").textContent = answer.waiting;
  } catch (error) {
    showStatus(error.message, true);
  }
  polling = setTimeout(poll, 150);
}

function change(fields) {
  save(`${reading.dataset.address}/changes`, () => fields, show);
}

function changeWord(kind, value) {
  if (selected === null || !words().length) return showStatus("Pick a word first.", true);
  change({ kind, value, word: selected, word_list: reading.querySelector("#words").dataset.wordList });
}

function undo(id) {
  const fields = () => {
    const open = [...reading.querySelectorAll("[data-undo]")].map((button) => Number(button.dataset.undo));
    const latest = id ?? open.find((each) => ownChanges.includes(each)) ?? open[0];
    return latest && { change: latest };
  };
  save(`${reading.dataset.address}/undo`, fields, show);
}

reading.addEventListener("click", (event) => {
  const word = event.target.closest("[data-word]");
  if (word) select(Number(word.dataset.word), true);
  if (word && document.querySelector("#tap-marks").checked) {
    event.preventDefault(); // The reading plays on undisturbed.
    changeWord("mark", word.matches(".correct, .self-corrected") ? "misread" : "correct");
  }
  if (event.target.dataset.undo) undo(event.target.dataset.undo);
  if (event.target.id === "here") event.target.form.elements.value.value = player.currentTime.toFixed(1);
});
reading.addEventListener("submit", (event) => {
  event.preventDefault();
  change({ kind: event.target.dataset.kind, value: event.target.elements.value.value });
});
for (const button of document.querySelectorAll("[data-mark]")) {
  button.addEventListener("click", () => changeWord("mark", button.dataset.mark));
}
document.querySelector("#last").addEventListener("click", () => changeWord("last", ""));
document.querySelector("#undo").addEventListener("click", () => undo());
document.addEventListener("keydown", (event) => {
  const key = shortcut(event);
  const step = { arrowright: 1, arrowleft: -1 }[key];
  if (step && event.target !== position) {
    event.preventDefault();
    select(selected === null ? 0 : selected + step, true);
  }
  if (event.repeat) return;
  if (KEYS[key]) changeWord("mark", KEYS[key]);
  if (key === "l" || key === "]") changeWord("last", "");
  if (key === "u") undo();
});
settle(false);
