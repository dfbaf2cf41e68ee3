import * as Vending from "@effect-iceberg/server/Vending"
import * as Storage from "@effect-iceberg/storage/Storage"
import * as FileIOSuite from "@effect-iceberg/testing/FileIOSuite"
import { Effect, Layer } from "effect"
import * as Azurite from "../../src/Azurite.js"
import * as GcsEmulator from "../../src/GcsEmulator.js"
import * as Minio from "../../src/Minio.js"

const withKeys = (start) =>
  Effect.map(start, ({ location, properties }) => ({ root: location, properties })).pipe(
    Layer.scoped(FileIOSuite.Target),
    Layer.merge(Storage.layer)
  )

const withSigner = (start, form) =>
  Effect.gen(function* () {
    const { location, properties } = yield* start
    const built = yield* Layer.build(Vending.layer({ properties }))
    const vending = yield* Effect.provide(Vending.Vending, built)
    const signer = (folder) => {
      const permit = { principal: "suite", location: folder, access: "read-write" }
      return {
        prefix: folder,
        form,
        sign: (request) => vending.sign(permit, request),
        presign: (requests) => vending.presign(permit, requests)
      }
    }
    return { root: location, properties: vending.settings(location), signer }
  }).pipe(Layer.scoped(FileIOSuite.Target), Layer.merge(Storage.layer))

FileIOSuite.run("MinIO with keys", withKeys(Minio.start))
FileIOSuite.run("MinIO by signed headers", withSigner(Minio.start, "headers"))
FileIOSuite.run("MinIO by presigned URLs", withSigner(Minio.start, "presigned"), { without: ["listing"] })

FileIOSuite.run("Azurite with its account key", withKeys(Azurite.start))
FileIOSuite.run("Azurite by presigned URLs", withSigner(Azurite.start, "presigned"), { without: ["listing"] })

// The emulator crashes on an upload with no bytes, and has no DELETE in its XML API.
FileIOSuite.run("The GCS emulator with a token", withKeys(GcsEmulator.start), { without: ["emptyFiles"] })
FileIOSuite.run("The GCS emulator by presigned URLs", withSigner(GcsEmulator.start, "presigned"), {
  without: ["listing", "deletion", "emptyFiles"]
})
