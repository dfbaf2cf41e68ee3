/** Kills a child process that grows too large. It has a thread of its own, since converting a result blocks the main one. */
import { parentPort } from "node:worker_threads"

const everyMs = 10

let watch: NodeJS.Timeout | undefined

parentPort?.on("message", (mostBytes: number | undefined) => {
  clearInterval(watch)
  if (mostBytes === undefined) return
  watch = setInterval(() => process.memoryUsage.rss() > mostBytes && process.kill(process.pid, "SIGKILL"), everyMs)
})
