/** The loop of a contestant that runs in Node. */
import { createInterface } from "node:readline"
import type { Request, Rows, Source } from "./protocol.js"
import { watchTraffic } from "./traffic.js"

export interface Answer {
  readonly rows: Rows
  readonly counts?: Readonly<Record<string, number>>
}

export interface Client {
  readonly answer: (request: Exclude<Request, { readonly op: "open" }>) => Promise<Answer>
  readonly close: () => Promise<void> | void
}

/** The number of rows and the sum of their ids, which shows that each was seen. */
export const tally = (rows: ReadonlyArray<Readonly<Record<string, unknown>>>): readonly [number, number] => [
  rows.length,
  rows.reduce((sum, row) => sum + Number(row["id"]), 0)
]

const toJson = (reply: unknown): string =>
  JSON.stringify(reply, (_, value: unknown) => (typeof value === "bigint" ? String(value) : value))

export const serve = async (open: (source: Source, repeats: boolean) => Promise<Client>): Promise<void> => {
  const takeTraffic = watchTraffic()
  let client: Client | undefined

  const answer = async (request: Request): Promise<Answer> => {
    if (request.op === "open") {
      await client?.close()
      client = await open(request.source, request.repeats ?? false)
      return { rows: [] }
    }
    if (client === undefined) throw new Error("No client is open")
    return client.answer(request)
  }

  for await (const line of createInterface({ input: process.stdin })) {
    const request: Request = JSON.parse(line)
    const start = performance.now()
    const reply = await answer(request).then(
      ({ counts, rows }) => ({
        ms: performance.now() - start,
        rows,
        counts: { ...counts, ...takeTraffic(), peakBytes: process.resourceUsage().maxRSS * 1024 }
      }),
      (error: unknown) => ({ error: String(error) })
    )
    console.log(toJson(reply))
  }
  await client?.close()
}
