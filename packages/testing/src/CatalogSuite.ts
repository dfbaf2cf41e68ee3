/** The behaviour that every `SessionCatalog` should have, as tests for `@effect/vitest`. */
import type { SessionCatalog } from "@effect-iceberg/core/SessionCatalog"
import type { SessionContext } from "@effect-iceberg/core/SessionContext"
import type * as Layer from "effect/Layer"
import { commitTests } from "./internal/catalogSuite/commits.js"
import { register } from "./internal/catalogSuite/harness.js"
import { namespaceTests } from "./internal/catalogSuite/namespaces.js"
import { tableTests } from "./internal/catalogSuite/tables.js"
import { viewTests } from "./internal/catalogSuite/views.js"

/** Something that a catalog may lack. */
export type Feature =
  | "nestedNamespaces"
  /** Listing or creating tables in a namespace that does not exist fails. */
  | "requiredNamespaces"
  | "namespaceProperties"
  | "namespacePropertyUpdates"
  /** Names with slashes, spaces, quotes, wildcards and letters beyond ASCII. */
  | "unusualNames"
  | "rename"
  | "register"
  | "stagedCreate"
  /** Purging deletes the files before it returns. */
  | "purge"
  | "formatVersion3"
  /** Of several creates or commits that race, exactly one wins. */
  | "concurrentWriters"
  /** A commit that loses a race, but whose requirements still hold, is applied again by the catalog. */
  | "reappliedCommits"
  | "multiTableCommits"
  | "views"

/** How to run the suite. */
export interface Options {
  /** Whom the tests act as. It must be allowed everything. The default has an identity and no credentials. */
  readonly session?: SessionContext | (() => SessionContext) | undefined
  /** The tests that need any of these are reported as skipped. */
  readonly without?: ReadonlyArray<Feature> | undefined
  /** The titles of further tests to skip, for a catalog that is known to fail them. */
  readonly except?: ReadonlyArray<string> | undefined
}

/**
 * Declares the suite. The layer is built once, on the real clock, and each test works in a namespace of its own with a
 * random name, so the catalog need not be empty.
 *
 * @example
 * CatalogSuite.run("my catalog", MyCatalog.layer, { without: ["views"] })
 */
export const run = <E>(name: string, layer: Layer.Layer<SessionCatalog, E>, options: Options = {}): void =>
  register(name, layer, options, {
    namespaces: namespaceTests,
    tables: tableTests,
    commits: commitTests,
    views: viewTests
  })
