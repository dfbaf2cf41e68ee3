/** Tells a warehouse that was copied or moved from its original, whose files its entries still name. */
import * as Location from "@effect-iceberg/storage/Location"
import type { SqlClient } from "@effect/sql/SqlClient"
import type { SqlError } from "@effect/sql/SqlError"
import * as Effect from "effect/Effect"
import { existsSync } from "node:fs"
import * as Path from "node:path"
import * as Locations from "./locations.js"
import { exclusively } from "./sql.js"

/** What is known of an entry, or of a location that is being chosen. */
export interface Subject {
  readonly location: string
  readonly metadataLocation?: string | undefined
  /** The folder that the database lay in when the entry was made. */
  readonly home?: string | null | undefined
}

export interface Homes {
  /** The real path of the folder that holds the database, if one does. */
  readonly current: string | null
  /** Why the subject belongs to the warehouse that this one was copied or moved from, if it does. */
  readonly whyOriginals: (subject: Subject) => string | undefined
}

export interface Options {
  readonly warehouse: string
  readonly holdsDatabase: boolean
  readonly movedFrom: string | undefined
}

/** The folders that this catalog names itself, and that so have no namesake by chance. */
const generatedFolder = /^.*(?:-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\.catalog)(?=\/|$)/

/** Finds the original without a record of it, as for a database that is not in the folder: by a file in both. */
const twinOf = (folder: string, { location, metadataLocation }: Subject): string | undefined => {
  const generated = generatedFolder.exec(Locations.localPath(location) ?? "")?.[0]
  const parts = (generated ?? (metadataLocation && Locations.localPath(metadataLocation)))?.split("/") ?? []
  // A metadata file's name may be as common as `v1.metadata.json`, so the table's folder must match too.
  const shortest = generated === undefined ? 3 : 1
  for (let start = 2; start <= parts.length - shortest; start++) {
    const original = parts.slice(0, start).join("/")
    if (existsSync(Path.join(folder, ...parts.slice(start))) && Locations.realPath(original) !== folder) return original
  }
  return undefined
}

/** Notes where the database lies now, and gives the other folders that it has lain in. */
const record = (
  sql: SqlClient,
  folder: string,
  movedFrom: string | undefined
): Effect.Effect<ReadonlyArray<string>, SqlError> =>
  Effect.gen(function* () {
    const list = Effect.map(sql<{ folder: string }>`SELECT folder FROM effect_iceberg_homes`, (rows) =>
      rows.map((row) => row.folder)
    )
    const update = Effect.gen(function* () {
      const [earlier = folder] = yield* list
      yield* sql`UPDATE iceberg_tables SET home = ${earlier} WHERE home IS NULL`
      yield* sql`INSERT INTO effect_iceberg_homes (folder) VALUES (${folder}) ON CONFLICT DO NOTHING`
      if (movedFrom === undefined || movedFrom === folder) return
      yield* sql`UPDATE iceberg_tables SET home = ${folder} WHERE home = ${movedFrom}`
      yield* sql`DELETE FROM effect_iceberg_homes WHERE folder = ${movedFrom}`
    })
    const known = yield* list
    if (!known.includes(folder) || known.some((home) => home === movedFrom)) yield* exclusively(sql, update)
    return (yield* list).filter((home) => Locations.realPath(home) !== folder)
  })

export const make = (sql: SqlClient, options: Options): Effect.Effect<Homes, SqlError> =>
  Effect.gen(function* () {
    const given = Locations.localPath(options.warehouse)
    if (given === undefined) return { current: null, whyOriginals: () => undefined }
    const folder = Locations.realPath(given)
    const movedFrom = options.movedFrom && Locations.realPath(Path.resolve(options.movedFrom))
    const others = options.holdsDatabase ? yield* record(sql, folder, movedFrom) : []

    const originalOf = (subject: Subject): string | undefined => {
      const path = Locations.localPath(subject.location)
      if (path === undefined) return others.find((home) => home === subject.home)
      if (Location.contains(given, path)) return undefined
      const real = Locations.realPath(path)
      if (Location.contains(folder, real)) return undefined
      return others.find((home) => home === subject.home || Location.contains(home, real)) ?? twinOf(folder, subject)
    }

    return {
      current: options.holdsDatabase ? folder : null,
      whyOriginals: (subject) => {
        const original = originalOf(subject)
        if (original === undefined) return undefined
        const remedy = Location.contains(original, Locations.realPath(Locations.localPath(subject.location) ?? "/"))
          ? "Iceberg's files name each other by absolute paths, so put the folder back there, or link to it from there"
          : "If this one has taken its place, open it once with movedFrom"
        return `the warehouse ${folder} was copied or moved from ${original}, and ${subject.location} belongs to that one. ${remedy}`
      }
    }
  })
