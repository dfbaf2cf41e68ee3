/** `ALTER` and `COMMENT ON`. */
import * as Action from "@effect-iceberg/core/Action"
import * as Reference from "@effect-iceberg/core/Reference"
import { Unsupported } from "@effect-iceberg/format/FormatError"
import type * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import type { Position } from "@effect-iceberg/format/SchemaChange"
import * as Type from "@effect-iceberg/format/Type"
import * as Either from "effect/Either"
import type { Cursor } from "./Cursor.js"
import { column, constant, type } from "./parseColumn.js"
import { otherObject } from "./parseDefinition.js"
import * as Parts from "./parseParts.js"
import type { Alteration, Retention, Statement, Version } from "./syntax.js"

const action = (action: Action.Action): Alteration => ({ kind: "action", action })
const partitioning = (change: PartitionSpec.Change): Alteration => ({ kind: "partitioning", change })

const position = (cursor: Cursor): Position | undefined => {
  if (cursor.accept("AFTER")) return { after: cursor.name("a column") }
  if (cursor.accept("BEFORE")) return { before: cursor.name("a column") }
  return cursor.accept("FIRST") ? "first" : undefined
}

const comment = (cursor: Cursor): string | undefined => (cursor.accept("NULL") ? undefined : cursor.literal("a string"))

const addColumn = (cursor: Cursor): Alteration => {
  Parts.refuse(cursor, "CONSTRAINT", "UNIQUE", "CHECK", "FOREIGN KEY")
  cursor.accept("COLUMN")
  const ifNotExists = cursor.accept("IF NOT EXISTS")
  const path = Parts.path(cursor)
  const { definition, isKey } = column(cursor, path.at(-1) ?? "")
  if (isKey) throw new Unsupported({ feature: "PRIMARY KEY in ADD COLUMN: use ADD PRIMARY KEY afterwards" })
  return { kind: "add-column", parent: path.slice(0, -1), column: definition, position: position(cursor), ifNotExists }
}

const alterColumn = (cursor: Cursor): Alteration => {
  cursor.accept("COLUMN")
  const path = Parts.path(cursor)
  const place = position(cursor)
  if (place !== undefined) return { kind: "move", path, position: place }

  switch (
    cursor.expect("TYPE", "SET DATA TYPE", "SET NOT NULL", "DROP NOT NULL", "SET DEFAULT", "DROP DEFAULT", "COMMENT")
  ) {
    case "SET NOT NULL":
      return { kind: "make-required", path }
    case "DROP NOT NULL":
      return { kind: "make-optional", path }
    case "SET DEFAULT":
      return { kind: "set-default", path, value: constant(cursor) }
    case "DROP DEFAULT":
      return { kind: "set-default", path, value: undefined }
    case "COMMENT":
      return { kind: "set-doc", path, doc: comment(cursor) }
    default: {
      const to = type(cursor)
      Parts.refuse(cursor, "USING")
      if (Type.isPrimitive(to)) return { kind: "widen", path, to }
      throw new Unsupported({
        feature: `changing a whole ${to.kind}: name the field inside it, as in a.b or a.element`
      })
    }
  }
}

const version = (cursor: Cursor): Version => {
  cursor.expect("(")
  let result: Version
  if (cursor.expect("VERSION =>", "TIMESTAMP =>") === "TIMESTAMP =>") {
    result = { timestamp: cursor.expression() }
  } else {
    const isString = cursor.peek()?.kind === "string"
    const text = Parts.refName(cursor)
    result = !isString && /^-?\d+$/.test(text) ? { snapshotId: BigInt(text) } : { ref: text }
  }
  cursor.expect(")")
  return result
}

const durationMs = (cursor: Cursor): number => {
  const count = cursor.integer("a whole number")
  const unit = cursor.expect("DAYS", "DAY", "HOURS", "HOUR", "MINUTES", "MINUTE")
  return count * 60_000 * (unit.startsWith("DAY") ? 24 * 60 : unit.startsWith("HOUR") ? 60 : 1)
}

const retention = (cursor: Cursor, type: "branch" | "tag"): Retention => {
  const maxRefAgeMs = cursor.accept("RETAIN") ? durationMs(cursor) : undefined
  if (type === "tag" || !cursor.accept("WITH SNAPSHOT RETENTION")) return { maxRefAgeMs }

  const minSnapshotsToKeep = cursor.peek(1)?.key === "SNAPSHOTS" ? cursor.integer("a whole number") : undefined
  const isAll = cursor.accept("SNAPSHOTS") && (cursor.isDone || cursor.sees(","))
  return { maxRefAgeMs, minSnapshotsToKeep, maxSnapshotAgeMs: isAll ? undefined : durationMs(cursor) }
}

const createRef = (cursor: Cursor): Alteration => {
  const orReplace = cursor.accept("OR REPLACE")
  const type = cursor.expect("BRANCH", "TAG") === "TAG" ? "tag" : "branch"
  return {
    kind: "create-ref",
    type,
    ifExists: Parts.ifExists(cursor, orReplace),
    name: Parts.refName(cursor),
    at: cursor.accept("AT") ? version(cursor) : undefined,
    retention: retention(cursor, type)
  }
}

const dropRef = (cursor: Cursor, type: "branch" | "tag"): Alteration => {
  const ifExists = cursor.accept("IF EXISTS")
  return action(Action.removeRef(Parts.refName(cursor), { type, ifExists }))
}

const partitionField = (cursor: Cursor): string | PartitionSpec.Term =>
  ["(", "."].includes(cursor.peek(1)?.key ?? "") ? Parts.transformed(cursor) : cursor.name("a partition field")

const after = <A>(cursor: Cursor, phrase: string, read: () => A): A => {
  cursor.expect(phrase)
  return read()
}

/** By the words that each begins with. Longer phrases come before those that they start with. */
const alterations: Readonly<Record<string, (cursor: Cursor) => Alteration>> = {
  "ADD PARTITION FIELD": (cursor) => partitioning({ kind: "add", term: Parts.partitionTerm(cursor) }),
  "DROP PARTITION FIELD": (cursor) => partitioning({ kind: "drop", field: partitionField(cursor) }),
  "RENAME PARTITION FIELD": (cursor) =>
    partitioning({ kind: "rename", field: partitionField(cursor), to: after(cursor, "TO", () => cursor.name()) }),
  "SET PARTITIONED BY": (cursor) =>
    partitioning({ kind: "set", terms: cursor.list(() => Parts.partitionTerm(cursor)) }),
  "RESET PARTITIONED BY": () => partitioning({ kind: "set", terms: [] }),
  "SET SORTED BY": (cursor) => ({ kind: "sorting", terms: cursor.list(() => Parts.sortTerm(cursor)) }),
  "RESET SORTED BY": () => ({ kind: "sorting", terms: [] }),
  "ADD PRIMARY KEY": (cursor) => ({ kind: "set-primary-key", paths: cursor.list(() => Parts.path(cursor)) }),
  "DROP PRIMARY KEY": () => ({ kind: "set-primary-key", paths: [] }),
  "DROP BRANCH": (cursor) => dropRef(cursor, "branch"),
  "DROP TAG": (cursor) => dropRef(cursor, "tag"),
  CREATE: createRef,
  "FAST FORWARD": (cursor) =>
    action(
      Action.fastForward(
        Parts.refName(cursor),
        after(cursor, "TO", () => Parts.refName(cursor))
      )
    ),
  ROLLBACK: (cursor) => ({
    kind: "rollback",
    branch: cursor.accept("BRANCH") ? Parts.refName(cursor) : undefined,
    to: after(cursor, "TO", () => version(cursor))
  }),
  "REWRITE MANIFESTS": () => action(Action.rewriteManifests()),
  SET: (cursor) => {
    Parts.refuse(cursor, "LOCATION")
    cursor.accept("PROPERTIES", "TBLPROPERTIES")
    return action(Action.setProperties(Parts.properties(cursor)))
  },
  RESET: (cursor) => {
    cursor.accept("PROPERTIES", "TBLPROPERTIES")
    return action(Action.removeProperties(Parts.propertyKeys(cursor)))
  },
  ADD: addColumn,
  ALTER: alterColumn,
  DROP: (cursor) => {
    cursor.accept("COLUMN")
    return { kind: "drop-column", ifExists: cursor.accept("IF EXISTS"), path: Parts.path(cursor) }
  },
  RENAME: (cursor) => {
    cursor.accept("COLUMN")
    return { kind: "rename-column", path: Parts.path(cursor), to: after(cursor, "TO", () => cursor.name()) }
  }
}

const alteration = (cursor: Cursor): Alteration => {
  for (const [phrase, read] of Object.entries(alterations)) if (cursor.accept(phrase)) return read(cursor)
  throw cursor.expected("ADD, ALTER, CREATE, DROP, FAST FORWARD, RENAME, RESET, REWRITE, ROLLBACK or SET")
}

const alterSchema = (cursor: Cursor): Statement => {
  const name = Parts.namespaceName(cursor)
  Parts.refuse(cursor, "RENAME")
  const isSet = cursor.expect("SET", "RESET") === "SET"
  cursor.accept("PROPERTIES")
  return {
    kind: "alter-schema",
    name,
    updates: isSet ? Parts.properties(cursor) : {},
    removals: isSet ? [] : Parts.propertyKeys(cursor)
  }
}

export const alter = (cursor: Cursor): Statement => {
  if (cursor.accept("SCHEMA", "NAMESPACE")) return alterSchema(cursor)
  const object = cursor.take("TABLE", "VIEW")
  if (object === undefined) throw otherObject(cursor, "ALTER")

  const ifExists = cursor.accept("IF EXISTS")
  const name = Parts.reference(cursor)
  if (object === "TABLE" && !cursor.sees("RENAME TO")) {
    return { kind: "alter-table", table: name, ifExists, alterations: cursor.separated(() => alteration(cursor)) }
  }
  const to = after(cursor, "RENAME TO", () => Parts.reference(cursor))
  return { kind: "rename", operation: object === "TABLE" ? "renameTable" : "renameView", name, to, ifExists }
}

/** `COMMENT ON COLUMN` takes the last part of the name for the column. */
export const commentOn = (cursor: Cursor): Statement => {
  const object = cursor.take("TABLE", "COLUMN")
  if (object === undefined) throw otherObject(cursor, "COMMENT ON")

  const parts: Array<string> = []
  while (cursor.peek(1)?.key === ".") {
    parts.push(cursor.foldedName())
    cursor.expect(".")
  }
  const last = object === "TABLE" ? cursor.foldedName() : cursor.name()
  const table = Either.getOrThrowWith(Reference.fromParts(object === "TABLE" ? [...parts, last] : parts), (error) =>
    cursor.error(error.reason)
  )

  const doc = after(cursor, "IS", () => comment(cursor))
  const change: Alteration =
    object === "COLUMN"
      ? { kind: "set-doc", path: [last], doc }
      : action(doc === undefined ? Action.removeProperties(["comment"]) : Action.setProperties({ comment: doc }))
  return { kind: "alter-table", table, ifExists: false, alterations: [change] }
}
