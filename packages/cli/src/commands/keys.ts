import * as Effect from "effect/Effect"
import { adminFlags, administer, dispatch } from "../administration.js"
import { atMost, type Command, parse } from "../arguments.js"
import { say } from "../streams.js"

export const keys: Command = Effect.fnUntraced(function* (args) {
  const { positionals, values } = yield* parse(args, adminFlags)
  yield* atMost(1, positionals)
  yield* dispatch(positionals, {
    rotate: administer(values, ({ rotateKeys }) =>
      Effect.flatMap(rotateKeys, (id) => say(`signing with the key ${id}`))
    )
  })
})
