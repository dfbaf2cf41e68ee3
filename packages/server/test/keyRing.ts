/**
 * Finding an RSA key takes longer than most tests do, and each new server wants one. So the servers of a worker take turns
 * at a few real keys: enough that those of one test, with their rotations, all differ.
 */
import crypto from "node:crypto"
import { syncBuiltinESMExports } from "node:module"
import { promisify } from "node:util"

const generate = promisify(crypto.generateKeyPair)
const ringSize = 8
const ring = []
let taken = 0

crypto.generateKeyPair = Object.assign(crypto.generateKeyPair.bind(crypto), {
  [promisify.custom]: (type, options) =>
    type === "rsa" ? (ring[taken++ % ringSize] ??= generate(type, options)) : generate(type, options)
})
syncBuiltinESMExports()
