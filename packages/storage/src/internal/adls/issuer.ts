/** Lends access to ADLS: by a SAS for a directory, or for one blob. */
import { type CatalogError, CatalogUnavailable } from "@effect-iceberg/core/CatalogError"
import * as SingleFlight from "@effect-iceberg/core/private/SingleFlight"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { LRUCache } from "lru-cache"
import { accountOf, adlsEndpoint } from "../address.js"
import type { File } from "../cloud/Cloud.js"
import { withQuery } from "../cloud/http.js"
import { readXml } from "../cloud/replies.js"
import { ask, type MakeIssuer } from "../delegation/Issuer.js"
import { first } from "../properties.js"
import { blobPath, blockBlob } from "./cloud.js"
import { accountKeyOf, type DelegationKey, formatTime, makeSas, version } from "./sas.js"

const Lent = Schema.Struct({
  UserDelegationKey: Schema.Struct({
    SignedOid: Schema.String,
    SignedTid: Schema.String,
    SignedStart: Schema.String,
    SignedExpiry: Schema.String,
    SignedService: Schema.String,
    SignedVersion: Schema.String,
    Value: Schema.String
  })
})

/** Twice the longest SAS, so that a key is worth keeping. */
const keyLifetimeMs = 24 * 3600_000

const clockSkewMs = 15 * 60_000

const blobPermissions = { GET: "r", HEAD: "r", PUT: "cw", DELETE: "d" }

const wholeSecondsFromNow = (seconds: number): number => (Math.floor(Date.now() / 1000) + seconds) * 1000

export const adlsIssuer: MakeIssuer = (http, own) => {
  const keys = new LRUCache<string, DelegationKey>({ max: 100 })
  const requests = SingleFlight.make<DelegationKey, CatalogError>()

  const requestKey = (file: File): Effect.Effect<DelegationKey, CatalogError> =>
    Effect.gen(function* () {
      const endpoint = yield* adlsEndpoint(own.properties, file)
      const token = first(yield* own.credentials(file), "adls.token")
      if (token === undefined) {
        return yield* new CatalogUnavailable({ reason: `it has neither a key nor a token for ${accountOf(file)}` })
      }
      const [start, expiry] = [formatTime(Date.now() - clockSkewMs), formatTime(Date.now() + keyLifetimeMs)]
      const request = {
        method: "POST",
        url: `${endpoint}/?restype=service&comp=userdelegationkey`,
        headers: {
          authorization: `Bearer ${token}`,
          "content-type": "application/xml",
          "x-ms-date": new Date().toUTCString(),
          "x-ms-version": version
        },
        body: Buffer.from(
          `<?xml version="1.0" encoding="utf-8"?><KeyInfo><Start>${start}</Start><Expiry>${expiry}</Expiry></KeyInfo>`
        )
      }
      const { UserDelegationKey } = yield* ask(http, "Azure's user delegation key", request, readXml(Lent))
      keys.set(file.host, UserDelegationKey)
      return UserDelegationKey
    })

  /** A key that lasts at least as long as the SAS that it is to sign. */
  const keyFor = (file: File, expiresAtMs: number): Effect.Effect<string | DelegationKey, CatalogError> => {
    const accountKey = accountKeyOf(own.properties, file)
    if (accountKey !== undefined) return Effect.succeed(accountKey)
    const kept = keys.get(file.host)
    return kept !== undefined && Date.parse(kept.SignedExpiry) >= expiresAtMs
      ? Effect.succeed(kept)
      : requests(file.host, requestKey(file))
  }

  return {
    vend: (folder, loan, seconds) =>
      Effect.gen(function* () {
        const expiresAtMs = wholeSecondsFromNow(seconds)
        const permissions = loan.access === "read" ? "rl" : "racwdl"
        const key = yield* keyFor(folder, expiresAtMs)
        const sas = makeSas({ target: folder, isDirectory: true, permissions, expiresAtMs }, key)
        const config: Record<string, string> = { "adls.account-name": accountOf(folder) }
        // Java looks under the host as the table's location spells it.
        const hosts = [folder.host, ...(/^wasb/i.test(loan.folder) ? [folder.host.replace(".dfs.", ".blob.")] : [])]
        for (const suffix of ["", ...[accountOf(folder), ...hosts].map((name) => `.${name}`)]) {
          config[`adls.sas-token${suffix}`] = sas
          config[`adls.sas-token-expires-at-ms${suffix}`] = String(expiresAtMs)
        }
        return { config, expiresAtMs }
      }),

    presign: (file, method, seconds) =>
      Effect.gen(function* () {
        const expiresAtMs = wholeSecondsFromNow(seconds)
        const key = yield* keyFor(file, expiresAtMs)
        const sas = makeSas(
          { target: file, isDirectory: false, permissions: blobPermissions[method], expiresAtMs },
          key
        )
        const url = withQuery((yield* adlsEndpoint(own.properties, file)) + blobPath(file), sas)
        return { url, headers: method === "PUT" ? blockBlob : {} }
      })
  }
}
