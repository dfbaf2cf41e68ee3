/** Every secret is 256 random bits, which nobody can guess from a fast hash. So checking a wrong one costs little. */
import { hash as digest, randomBytes, timingSafeEqual } from "node:crypto"

export const generate = (): string => randomBytes(32).toString("base64url")

export const hash = (text: string): string => digest("sha256", text, "base64url")

export const matches = (secret: string, storedHash: string): boolean =>
  timingSafeEqual(Buffer.from(hash(secret)), Buffer.from(storedHash))

/** Tells a client's secrets apart in tokens, which must not carry the stored hash. */
export const idOf = (storedHash: string): string => hash(storedHash).slice(0, 16)
