/** One Spark serves all the tests, since it is slow to start. */
import { describe, layer } from "@effect/vitest"
import { changes } from "./changes.js"
import { evolution } from "./evolution.js"
import { files } from "./files.js"
import { history } from "./history.js"
import { keyless } from "./keyless.js"
import { restricted } from "./restricted.js"
import { rowChanges } from "./rowChanges.js"
import { services } from "./Spark.js"
import { types } from "./types.js"
import { variants } from "./variants.js"

layer(services, { excludeTestServices: true, timeout: "15 minutes" })((it) => {
  describe("types and transforms", () => types(it))
  describe("row changes", () => rowChanges(it))
  describe("evolution", () => evolution(it))
  describe("history and maintenance", () => history(it))
  describe("changelog", () => changes(it))
  describe("variants", () => variants(it))
  describe("files", () => files(it))
  describe("on MinIO", () => keyless(it))
  describe("as a restricted user", () => restricted(it))
})
