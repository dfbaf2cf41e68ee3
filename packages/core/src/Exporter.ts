/** The service that turns a result into a binary format. Applications call it through `Export`. */
import * as Context from "effect/Context"
import type { Stream } from "effect/Stream"
import type { QueryError } from "./QueryError.js"
import type { Session } from "./Session.js"
import type { Statement } from "./Sql.js"

/** Each operation runs a single query as the session, with the restrictions of its tables. */
export interface Service {
  readonly parquet: (statement: Statement) => Stream<Uint8Array, QueryError, Session>
  /** Each element is one whole message of Arrow's IPC stream: the schema, each record batch, and the end. */
  readonly arrow: (statement: Statement) => Stream<Uint8Array, QueryError, Session>
}

/** The exporter. `DuckDbEngine` has the layer. */
export class Exporter extends Context.Tag("@effect-iceberg/core/Exporter")<Exporter, Service>() {}
