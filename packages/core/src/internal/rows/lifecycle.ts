/** Creates and evolves the table of a definition. Every replica of a service may do so at once. */
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import type { Definition } from "@effect-iceberg/format/TableMetadata"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Catalogs } from "../../Catalogs.js"
import type { CommitError } from "../../CommitError.js"
import type { Session } from "../../Session.js"
import type { Table } from "../../Table.js"
import * as Transaction from "../../Transaction.js"
import * as ByName from "../byName.js"
import type { Consent } from "./evolution.js"
import { columnSteps, layoutSteps, type Step } from "./migration.js"

type Changing<A> = Effect.Effect<A, CommitError, Catalogs | Session>

export const create = (name: Identifier.Input, definition: Definition): Changing<void> =>
  Effect.flatMap(ByName.find(name), (place) =>
    Effect.asVoid(ByName.withNamespace(place, place.catalog.createTable(place.identifier, definition)))
  )

/** Adds the steps to a transaction even to report them, so that a report has passed the checks of a real run. */
const evolveLoaded = (
  table: Table,
  definition: Definition,
  consent: Consent,
  dryRun: boolean
): Changing<ReadonlyArray<string>> =>
  Effect.gen(function* () {
    const { first, last } = yield* Either.mapLeft(
      columnSteps(table.metadata, definition, consent),
      ({ reason }) => new Invalid({ reason: `Cannot evolve ${Identifier.format(table.identifier)}: ${reason}` })
    )
    if (first.length + last.length + layoutSteps(table.metadata, definition).length === 0) return []

    const transaction = yield* Transaction.begin(table)
    const add = (steps: ReadonlyArray<Step>): Changing<ReadonlyArray<Step>> =>
      Effect.forEach(steps, (step) => Effect.as(transaction.add(step.action), step))
    const steps = [
      ...(yield* add(first)),
      ...(yield* add(layoutSteps((yield* transaction.current).metadata, definition))),
      ...(yield* add(last))
    ]
    if (!dryRun) yield* Transaction.commit(transaction)
    return steps.flatMap(({ descriptions }) => descriptions)
  }).pipe(Effect.scoped)

export const evolve = (
  name: Identifier.Input,
  definition: Definition,
  consent: Consent,
  dryRun: boolean
): Changing<ReadonlyArray<string>> =>
  Effect.flatMap(ByName.load(name), (table) =>
    // A change that another replica made first is refused when it is applied again.
    Effect.catchTag(evolveLoaded(table, definition, consent, dryRun), "Invalid", "ValidationConflict", (error) =>
      Effect.flatMap(ByName.load(name), (latest) =>
        latest.metadata.currentSchemaId === table.metadata.currentSchemaId
          ? error
          : evolve(name, definition, consent, dryRun)
      )
    )
  )

export const ensure = (
  name: Identifier.Input,
  definition: Definition,
  consent: Consent
): Changing<ReadonlyArray<string>> => {
  const evolved = evolve(name, definition, consent, false)
  const created: typeof evolved = create(name, definition).pipe(
    Effect.as(["create the table"]),
    Effect.catchTag("AlreadyExists", () => evolved)
  )
  return Effect.catchTags(evolved, { NoSuchTable: () => created, NoSuchNamespace: () => created })
}
