// Spends its time as 6 : 3 : 1 in three functions, and ends by itself.
let sink = 0;

function heavy() {
  for (let i = 0; i < 12e6; i++) sink = (sink * 31 + i) & 0xffff;
}

function medium() {
  for (let i = 0; i < 6e6; i++) sink = (sink * 31 + i) & 0xffff;
}

function light() {
  for (let i = 0; i < 2e6; i++) sink = (sink * 31 + i) & 0xffff;
}

function work() {
  heavy();
  medium();
  light();
}

function main() {
  work();
  require("fs").writeSync(1, "running\n");
  for (const start = Date.now(); Date.now() - start < 300e3; ) work();
}

main();
