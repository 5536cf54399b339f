// Burns CPU and holds memory under the Node.js SDK. Usage: node app.js <server URL> <tenant>
const Pyroscope = require("@pyroscope/nodejs");

// In CPU time, so that a busy machine gives as many samples. It seldom asks for that time: a busy
// kernel takes the core away in that call, and a wall profile then shows the wait there.
function spin() {
  const start = process.cpuUsage();
  let state = 1;
  while (process.cpuUsage(start).user < 1e6) {
    for (let round = 0; round < 1e8; round++) state ^= (state << 13) ^ (state >> 7);
  }
  return state;
}

function burnInCheckout() {
  spin();
}

function burnUntagged() {
  spin();
}

function hoardMemory() {
  const hoard = [];
  for (let count = 0; count < 8; count++) hoard.push(new Array(1 << 19).fill(count));
  return hoard;
}

Pyroscope.init({
  appName: "my.node.app",
  serverAddress: process.argv[2],
  tenantID: process.argv[3],
  tags: { region: "eu-west" },
  flushIntervalMs: 1000,
  wall: { collectCpuTime: true },
});
Pyroscope.start();
globalThis.hoard = hoardMemory();
Pyroscope.wrapWithLabels({ endpoint: "checkout" }, burnInCheckout);
burnUntagged();
// The heap is uploaded only in the background, so the test says when it has seen enough.
process.stdin.on("end", Pyroscope.stop).resume();
