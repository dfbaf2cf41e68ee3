import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"

// Each write's callback reports the error instead.
process.stdout.on("error", () => {})

const steering = /[^\P{Cc}\n\t]|[\u2028\u2029\p{Bidi_Control}]/gu

/** Spells out the characters by which stored text could steer a terminal, or reorder what it shows. */
export const harmless = (text: string): string =>
  text.replace(steering, (found) => {
    const code = found.charCodeAt(0).toString(16)
    return code.length > 2 ? `\\u${code.padStart(4, "0")}` : `\\x${code.padStart(2, "0")}`
  })

/** Writes to standard output, at the reader's pace. A reader that left, as `head` does, ends the command quietly. */
export const print = (output: string | Uint8Array): Effect.Effect<void, Error> =>
  Effect.async((resume) => {
    process.stdout.write(process.stdout.isTTY && typeof output === "string" ? harmless(output) : output, (error) => {
      if (!error) resume(Effect.void)
      else
        resume(Predicate.hasProperty(error, "code") && error.code === "EPIPE" ? Effect.interrupt : Effect.fail(error))
    })
  })

export const say = (message: string): Effect.Effect<void> => Effect.sync(() => console.error(harmless(message)))
