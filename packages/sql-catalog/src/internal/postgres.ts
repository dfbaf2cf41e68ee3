/** A `SqlClient` on a pool of PostgreSQL connections, none of which waits for ever. */
import * as PgClient from "@effect/sql-pg/PgClient"
import type { SqlClient } from "@effect/sql/SqlClient"
import type { SqlError } from "@effect/sql/SqlError"
import type { Layer } from "effect/Layer"
import * as Redacted from "effect/Redacted"
import { Socket } from "node:net"

/** The driver reads `sslmode` its own way unless it is told to read it as libpq, and so every other program, does. */
const asLibpq = (url: string): string =>
  /[?&]sslmode=/.test(url) && !/[?&](uselibpqcompat=|sslmode=no-verify)/.test(url) ? `${url}&uselibpqcompat=true` : url

/**
 * The driver's own time-out leaves its statement running on a connection that then goes back to the pool. Closing the
 * socket ends the statement and its transaction, and the pool forgets the connection.
 */
const impatientSocket = (timeoutMs: number): Socket => {
  const socket = new Socket()
  return socket.setTimeout(timeoutMs, () => socket.destroy(new Error(`no answer within ${timeoutMs / 1000} s`)))
}

export const layer = (url: Redacted.Redacted, timeoutMs: number): Layer<SqlClient, SqlError> =>
  PgClient.layer({
    url: Redacted.make(asLibpq(Redacted.value(url))),
    applicationName: "effect-iceberg",
    stream: () => impatientSocket(timeoutMs),
    connectTimeout: timeoutMs,
    // An idle connection is silent too, and is closed in good order first.
    idleTimeout: 0.9 * timeoutMs
  })
