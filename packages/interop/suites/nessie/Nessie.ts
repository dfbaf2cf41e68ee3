/** Nessie over MinIO, with tokens from oidc-provider. `alice` may do anything, and the others only read. */
import { Effect } from "effect"
import { generateKeyPairSync } from "node:crypto"
import { once } from "node:events"
import { mkdirSync } from "node:fs"
import { join } from "node:path"
import Provider from "oidc-provider"
import * as Minio from "../../src/Minio.js"
import * as Process from "../../src/Process.js"
import * as Programs from "../../src/Programs.js"

const startIssuer = Effect.gen(function* () {
  const port = yield* Process.freePort
  const issuer = `http://127.0.0.1:${port}`
  const client = {
    grant_types: ["client_credentials"],
    response_types: [],
    token_endpoint_auth_method: "client_secret_post"
  }
  const provider = new Provider(issuer, {
    clients: ["service", "alice", "bob"].map((id) => ({ ...client, client_id: id, client_secret: "secret" })),
    jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
    cookies: { keys: ["test"] },
    ttl: { ClientCredentials: 3600 },
    features: {
      devInteractions: { enabled: false },
      clientCredentials: { enabled: true },
      resourceIndicators: {
        defaultResource: () => "urn:nessie",
        getResourceServerInfo: () => ({ scope: "catalog", accessTokenFormat: "jwt" })
      }
    }
  })
  const server = provider.listen(port, "127.0.0.1")
  yield* Effect.addFinalizer(() => Effect.sync(() => server.close().closeAllConnections()))
  yield* Effect.promise(() => once(server, "listening"))
  return issuer
})

const prefixed = (prefix, properties) =>
  Object.entries(properties).map(([name, value]) => `-D${prefix}${name}=${String(value)}`)

/** Its warehouse `signing` is as Nessie's defaults have it, and `vending` gives credentials instead. */
export const start = Effect.gen(function* () {
  const folder = yield* Process.tempFolder
  mkdirSync(join(folder, "data", "vended"), { recursive: true })
  const { endpoint } = yield* Minio.startIn(folder)
  const issuer = yield* startIssuer
  const port = yield* Process.freePort
  const settings = [
    prefixed("quarkus.", {
      "http.host": "127.0.0.1",
      "http.port": port,
      "management.host": "127.0.0.1",
      "management.port": yield* Process.freePort,
      "otel.sdk.disabled": true,
      "oidc.auth-server-url": issuer,
      "oidc.client-id": "nessie"
    }),
    prefixed("nessie.server.", {
      "authentication.enabled": true,
      "authorization.enabled": true,
      "authorization.rules.owner": "role=='alice'",
      "authorization.rules.readers": "op.startsWith('READ_')||op.startsWith('VIEW_')"
    }),
    prefixed("nessie.catalog.", {
      "default-warehouse": "signing",
      "warehouses.signing.location": "s3://lake/w",
      "warehouses.vending.location": "s3://vended/w"
    }),
    prefixed("nessie.catalog.service.s3.", {
      "default-options.region": "us-east-1",
      "default-options.path-style-access": true,
      "default-options.endpoint": endpoint,
      "default-options.sts-endpoint": endpoint,
      "default-options.access-key": "urn:nessie-secret:quarkus:lake.key",
      "buckets.vended.client-iam.enabled": true,
      "buckets.vended.client-iam.assume-role": "arn:aws:iam::000000000000:role/lake",
      "buckets.vended.request-signing-enabled": false
    }),
    prefixed("lake.key.", { name: Minio.rootKeys.id, secret: Minio.rootKeys.secret })
  ].flat()
  const java = join(yield* Programs.trinoJava, "bin", "java")
  const running = yield* Process.start(java, ["-XX:TieredStopAtLevel=1", ...settings, "-jar", yield* Programs.nessie], {
    cwd: folder
  })
  yield* Process.waitUntil(running, () => running.stdout().includes("Listening on"), 300)
  return { uri: `http://127.0.0.1:${port}/iceberg`, tokenUri: `${issuer}/token` }
})
