import * as Jose from "jose"
import { once } from "node:events"
import { createServer } from "node:http"

/** An OpenID Connect provider's two documents, and a way to sign as it. */
export const startProvider = async () => {
  const { privateKey, publicKey } = await Jose.generateKeyPair("ES256")
  const keys = [{ ...(await Jose.exportJWK(publicKey)), kid: "one" }]
  const state = { isDown: false }
  const http = createServer((request, response) => {
    response.statusCode = state.isDown ? 503 : 200
    response.end(
      JSON.stringify(
        request.url.endsWith("/keys")
          ? { keys }
          : { issuer: url + request.url.split("/.well")[0], jwks_uri: `${url}/keys` }
      )
    )
  }).listen(0, "127.0.0.1")
  await once(http, "listening")
  const url = `http://127.0.0.1:${http.address().port}`
  const sign = (claims, key = privateKey) =>
    new Jose.SignJWT({ iss: url, aud: "lake", exp: 4e9, ...claims })
      .setProtectedHeader({ alg: "ES256", kid: "one" })
      .sign(key)
  return { url, sign, state, stop: () => http.close() }
}
