// Recording a reading, and taking files. Sound goes to the server's disk every half second, as plain samples.
const form = document.querySelector("#details");
const $ = (id) => document.getElementById(id);
const SEND_EVERY_MS = 500;
const LEVEL_SECONDS = 2; // The advice on the level looks back this far.
let context = null;
let take = null; // The recording under way.
let peaks = [];

async function openMicrophone() {
  if (context) return;
  // A browser would otherwise alter the very pauses and loudness that are measured.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const stream = await navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
    throw new Error(`The microphone could not be opened (${error.message}). Plug one in, and let this page use it.`);
  });
  const opened = new AudioContext();
  await opened.audioWorklet.addModule(form.dataset.worklet);
  const node = new AudioWorkletNode(opened, "microphone", { channelCount: 1, channelCountMode: "explicit" });
  node.port.onmessage = ({ data }) => hear(data);
  opened.createMediaStreamSource(stream).connect(node).connect(opened.destination);
  stream.getTracks()[0].addEventListener("ended", () => {
    context = null;
    stop();
  });
  await opened.resume();
  context = opened;
  setInterval(showLevel, 100);
}

let peak = 0;
function hear(block) {
  for (const sample of block) peak = Math.max(peak, Math.abs(sample));
  if (!take || take.stopped) return;
  take.blocks.push(block);
  take.samples += block.length;
  if (take.samples / take.rate >= take.stopAt) stop();
}

function showLevel() {
  const decibels = 20 * Math.log10(Math.max(peak, 1) / 32767);
  peak = 0;
  peaks = [...peaks.slice(-10 * LEVEL_SECONDS), decibels];
  $("level").value = decibels;
  const loudest = Math.max(...peaks);
  if (loudest > $("level").high) $("advice").textContent = "Too loud: move back a little.";
  else if (loudest < $("level").low) $("advice").textContent = "Quiet: if the child is speaking, move closer.";
  else $("advice").textContent = "The level is good.";
  if (take && !take.stopped) {
    const seconds = take.samples / take.rate;
    $("clock").textContent = take.began ? `${Math.ceil(take.stopAt - seconds)} s left` : `Recording: ${Math.floor(seconds)} s`;
  }
}

// Send all that the server has not yet confirmed. Sending the same samples twice does no harm.
async function sendSound(last, keepalive = false) {
  const count = take.blocks.length;
  const body = new Blob(take.blocks);
  const address = `${take.address}/sound?offset=${take.sent}${last ? "&last=1" : ""}`;
  const answer = await (await send(address, { method: "PUT", body, keepalive })).json();
  take.blocks.splice(0, count);
  take.sent += body.size;
  take.stopAt = answer.stop_at;
  take.began = answer.began;
  showStatus(`${(take.sent / 2 / take.rate).toFixed(1)} s saved`);
}

async function keepSending() {
  for (;;) {
    const last = take.stopped;
    try {
      await sendSound(last);
      if (last) break;
    } catch (error) {
      showStatus(`Not saved yet: ${error.message} Keep this page open.`, true);
    }
    await new Promise((wake) => setTimeout((take.wake = wake), SEND_EVERY_MS));
  }
  const address = take.address;
  take = null;
  location.href = address;
}

async function start() {
  if (!form.elements.pupil.value) return showStatus("Pick a pupil first.", true);
  $("start").disabled = true;
  try {
    await openMicrophone();
    const body = new URLSearchParams([...new FormData(form), ["rate", context.sampleRate]]);
    const answer = await (await send(form.dataset.recordings, { method: "POST", body })).json();
    take = { address: answer.address, stopAt: answer.stop_at, rate: context.sampleRate, blocks: [], samples: 0, sent: 0 };
  } catch (error) {
    $("start").disabled = false;
    return showStatus(error.message, true);
  }
  form.inert = $("drop").hidden = true;
  $("stop").disabled = false;
  $("stop").focus();
  keepSending();
}

function stop() {
  if (!take) return;
  take.stopped = $("stop").disabled = true;
  take.wake?.();
}

async function upload(files) {
  for (const file of files) {
    const line = $("uploads").appendChild(document.createElement("li"));
    line.textContent = `${file.name}: saving…`;
    try {
      if (file.size > form.dataset.maxBytes) throw new Error(`it is over ${form.dataset.maxBytes / 1e6} MB. Save only the reading, as sound.`);
      const fields = new URLSearchParams([...new FormData(form), ["name", file.name]]);
      if (files.length > 1) for (const name of ["pupil", "grade"]) fields.delete(name);
      const answer = await (await send(`${form.dataset.uploads}?${fields}`, { method: "POST", body: file })).json();
      line.replaceChildren(Object.assign(document.createElement("a"), { href: answer.address, textContent: file.name }), `: ${answer.note}`);
    } catch (error) {
      line.textContent = `${file.name}: not saved: ${error.message}`;
      line.className = "flag";
    }
  }
}

async function showPassage() {
  const select = form.elements.passage;
  $("text").textContent = await (await send(`${select.dataset.texts}?id=${select.value}`)).text();
}

$("check").addEventListener("click", () => openMicrophone().catch((error) => showStatus(error.message, true)));
$("start").addEventListener("click", start);
$("stop").addEventListener("click", stop);
$("files").addEventListener("change", ({ target }) => upload([...target.files]));
form.elements.passage.addEventListener("change", showPassage);
form.elements.pupil.addEventListener("change", ({ target }) => {
  form.elements.grade.value = target.selectedOptions[0]?.dataset.grade ?? "";
});
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  upload([...event.dataTransfer.files]);
});
addEventListener("beforeunload", (event) => take && event.preventDefault());
addEventListener("pagehide", () => take && sendSound(true, true));
showPassage();
