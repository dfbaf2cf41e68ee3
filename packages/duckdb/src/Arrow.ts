/** A query's result as the record batches of `apache-arrow`, which is loaded on first use. */
import * as Export from "@effect-iceberg/core/Export"
import type { Exporter } from "@effect-iceberg/core/Exporter"
import type { ReadError } from "@effect-iceberg/core/QueryError"
import type { Session } from "@effect-iceberg/core/Session"
import type { Statement } from "@effect-iceberg/core/Sql"
import type { RecordBatch } from "apache-arrow"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"

/** Batches of about 65,000 rows or 4 MiB, in bounded memory. An empty result gives one batch, with its columns and no rows. */
export const recordBatches = (statement: Statement): Stream.Stream<RecordBatch, ReadError, Exporter | Session> =>
  Stream.unwrap(
    Effect.map(
      Effect.promise(() => import("apache-arrow")),
      ({ RecordBatchReader }) => {
        let schema: Uint8Array | undefined
        let hasRows = false
        return Stream.mapConcat(Export.arrow(statement), (message): ReadonlyArray<RecordBatch> => {
          if (schema === undefined) {
            schema = message
            return []
          }
          // The schema and the end of the stream read as a batch without rows.
          const batches = RecordBatchReader.from([schema, message]).readAll()
          const wanted = batches.filter(({ numRows }) => numRows > 0 || !hasRows)
          hasRows = true
          return wanted
        })
      }
    )
  )
