// An audio worklet that hands each block of the microphone's samples to the page.
registerProcessor(
  "microphone",
  class extends AudioWorkletProcessor {
    process([channels]) {
      if (channels.length) this.port.postMessage(Int16Array.from(channels[0], (x) => 32767 * Math.max(-1, Math.min(1, x))));
      return true;
    }
  },
);
