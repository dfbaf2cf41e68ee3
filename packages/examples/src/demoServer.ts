import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { Server } from "@effect-iceberg/server"
import { Effect, Layer, Logger, LogLevel } from "effect"

const warehouse = Effect.acquireRelease(
  Effect.sync(() => mkdtempSync(join(tmpdir(), "effect-iceberg-example-"))),
  (folder) => Effect.sync(() => rmSync(folder, { recursive: true }))
)

/** A catalog server on a free port, whose warehouse goes when it stops. */
export const DemoServer = Layer.unwrapScoped(
  Effect.map(warehouse, (folder) => Server.layer({ warehouse: folder }))
).pipe(Layer.provide(Logger.minimumLogLevel(LogLevel.Warning)))
