import * as TableProperties from "../src/TableProperties.js"
import * as Either from "effect/Either"
import { describe, expect, it } from "vitest"

describe("table properties", () => {
  it("gives the default, or the value in any case and with any padding", () => {
    expect(TableProperties.get({}, "gc.enabled")).toEqual(Either.right(true))
    expect(TableProperties.get({ "gc.enabled": "False " }, "gc.enabled")).toEqual(Either.right(false))
    const properties = { "write.metadata.metrics.column.a.b": "Truncate(4)" }
    expect(TableProperties.getForColumn(properties, "write.metadata.metrics.column.", "a.b")).toEqual(Either.right(4))
  })

  it.each([
    ["gc.enabled", "no"],
    ["gc.enabled", ""],
    ["write.metadata.delete-after-commit.enabled", "1"],
    ["write.target-file-size-bytes", "0"],
    ["write.target-file-size-bytes", "512MB"],
    ["commit.retry.num-retries", "-1"],
    ["write.delete.mode", "merge_on_read"],
    ["write.metadata.metrics.column.id", "truncate(0)"],
    ["write.parquet.bloom-filter-enabled.column.id", "yes"]
  ])("refuses %s = '%s', by name", (key, value) => {
    const refusal = Either.getOrThrow(Either.flip(TableProperties.check({ [key]: value })))
    expect(refusal.message).toContain(key)
  })

  it("takes unknown keys, and values that only other engines can write", () => {
    expect(TableProperties.check({ constructor: "x", "write.format.default": "ORC" })).toEqual(Either.void)
  })

  it("lets no bad value allow a deletion", () => {
    expect(TableProperties.allows({ "gc.enabled": "no" }, "gc.enabled")).toBe(false)
    expect(TableProperties.allows({}, "gc.enabled")).toBe(true)
  })
})
