// Times ONNX pose graphs at 256x192 under onnxruntime-web's WebAssembly, on one thread, taking turns.
//
//   npm install --no-save onnxruntime-web
//   node benchmarks/web.mjs GRAPH.onnx...
//
// It writes each graph's output for a fixed input to GRAPH.onnx.web, which benchmarks/other_runtimes.py checks.

import fs from "node:fs";
import * as ort from "onnxruntime-web";

const ROUNDS = 21;
ort.env.wasm.numThreads = 1;
const values = Float32Array.from({ length: 3 * 256 * 192 }, (_, index) => Math.sin(index));
const crop = new ort.Tensor("float32", values, [1, 3, 256, 192]);

const entries = [];
for (const path of process.argv.slice(2)) {
  entries.push({ path, session: await ort.InferenceSession.create(fs.readFileSync(path)), times: [] });
}
for (let round = 0; round < ROUNDS; round++) {
  for (const entry of entries) {
    const start = performance.now();
    const outputs = await entry.session.run({ [entry.session.inputNames[0]]: crop });
    entry.times.push(performance.now() - start);
    entry.output = outputs[entry.session.outputNames[0]].data;
  }
}
for (const { path, times, output } of entries) {
  fs.writeFileSync(`${path}.web`, output);
  console.log(`${path}: ${times.sort((a, b) => a - b)[ROUNDS >> 1].toFixed(1)} ms on onnxruntime-web`);
}
