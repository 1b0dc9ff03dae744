// Marking doubtful words from the queue.
function markDoubt(button) {
  const doubt = button.closest("[data-word]");
  const section = button.closest("section");
  const fields = { kind: "mark", value: button.dataset.mark, word: doubt.dataset.word, word_list: section.dataset.wordList };
  save(`${section.dataset.address}/changes`, () => fields, (answer) => {
    for (const each of doubt.querySelectorAll("[data-mark]")) each.setAttribute("aria-pressed", each === button);
    section.querySelector("[data-wcpm]").textContent = answer.wcpm;
  });
}

document.addEventListener("click", ({ target }) => target.dataset.mark && markDoubt(target));

// C or M marks the word that has the focus, and plays the next one.
document.addEventListener("keydown", (event) => {
  const mark = { c: "correct", m: "misread" }[shortcut(event)];
  const doubt = event.target.closest(".doubt");
  if (!mark || !doubt || event.repeat) return;
  markDoubt(doubt.querySelector(`[data-mark="${mark}"]`));
  const all = [...document.querySelectorAll(".doubt")];
  const next = all[all.indexOf(doubt) + 1]?.querySelector("[data-play]");
  next?.focus();
  next?.click();
});
