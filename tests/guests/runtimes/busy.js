// Uses the thread pool, a child process and a signal handler.
const { execFileSync } = require("child_process");
const { stat } = require("fs/promises");

Promise.all(Array.from({ length: 200 }, () => stat("."))).then((found) => {
  const keepAlive = setInterval(() => {}, 1000);
  process.on("SIGUSR2", () => {
    console.log(`${found.length} ${execFileSync("echo", ["-n", "true"])}`);
    clearInterval(keepAlive);
  });
  process.kill(process.pid, "SIGUSR2");
});
