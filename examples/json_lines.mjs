// Concurrent requests to one llamarunner process. Usage: node json_lines.mjs [MODEL]
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

const model = process.argv[2] ?? "HuggingFaceTB/SmolLM2-135M-Instruct";
const server = spawn("llamarunner", ["run", "-m", model, "--jsonl"], {
  stdio: ["pipe", "pipe", "inherit"],
});
const pending = new Map();
let nextId = 0;

createInterface({ input: server.stdout }).on("line", (line) => {
  const { id, content, end, error } = JSON.parse(line);
  const request = pending.get(id);
  request.text += content ?? "";
  if (!end) return;
  pending.delete(id);
  if (error) request.reject(new Error(`${error.code}: ${error.message}`));
  else request.resolve(request.text);
});
server.on("close", (status) => {
  for (const { reject } of pending.values()) reject(new Error(`llamarunner exited: ${status}`));
});

function ask(question) {
  const id = nextId++;
  const request = { id, messages: [{ role: "user", content: question }], temp: 0, n: 10 };
  server.stdin.write(JSON.stringify(request) + "\n");
  return new Promise((resolve, reject) => pending.set(id, { text: "", resolve, reject }));
}

const questions = ["France", "Italy"].map((country) => `What is the capital of ${country}?`);
console.log((await Promise.all(questions.map(ask))).join("\n"));
server.stdin.end();
