import { InvalidStatement } from "@effect-iceberg/core/QueryError"
import * as Either from "effect/Either"

/** For code that throws `InvalidStatement`. A stack overflow is the statement's fault too. */
export const attempt = <A>(run: () => A): Either.Either<A, InvalidStatement> => {
  try {
    return Either.right(run())
  } catch (error) {
    if (error instanceof InvalidStatement) return Either.left(error)
    if (!(error instanceof RangeError)) throw error
    return Either.left(new InvalidStatement({ reason: "The statement is nested too deeply" }))
  }
}
