/** Where a scan runs, and what it leaves there. */
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { randomBytes } from "node:crypto"
import { rmSync } from "node:fs"
import type { Sandbox } from "../driver/Sandbox.js"
import type { Limits } from "../limits.js"
import * as Budget from "./Budget.js"
import type { FileCaches } from "./FileCaches.js"

/** What scans need of an engine, and the sandbox of one statement. */
export interface Context {
  readonly engine: { readonly limits: Limits; readonly fileCaches: FileCaches }
  readonly sandbox: Sandbox
}

/** One opening of a scan: the budget that pays for it, and the files and temporary objects that it has made. */
export interface Reader {
  readonly limits: Limits
  readonly caches: FileCaches
  readonly sandbox: Sandbox
  readonly budget: Budget.Budget
  readonly paths: Array<string>
  readonly objects: Array<{ readonly kind: "TABLE" | "VIEW"; readonly name: string }>
}

/** What all the scans of one statement share. */
interface Statement {
  readonly budget: Budget.Budget
  salt?: string
}

/** A sandbox serves one statement. Finding this by it means that no caller can forget to pass it on. */
const statements = new WeakMap<Sandbox, Statement>()

const statementOf = ({ engine, sandbox }: Context): Statement => {
  const statement = statements.get(sandbox) ?? { budget: Budget.make(engine.limits.fetchBytes) }
  statements.set(sandbox, statement)
  return statement
}

export const budgetOf = (context: Context): Budget.Budget => statementOf(context).budget

/** For the mask `sha-256-query-local`, in hex. */
export const newSalt = (): string => randomBytes(16).toString("hex")

export const saltOf = (context: Context): string => (statementOf(context).salt ??= newSalt())

/** What it makes lasts as long as the sandbox. */
export const reader = (context: Context, budget: Budget.Budget = budgetOf(context)): Reader => ({
  limits: context.engine.limits,
  caches: context.engine.fileCaches,
  sandbox: context.sandbox,
  budget,
  paths: [],
  objects: []
})

/** What it makes is removed when the scope closes. */
export const scopedReader = (context: Context, budget?: Budget.Budget): Effect.Effect<Reader, never, Scope> =>
  Effect.acquireRelease(
    Effect.sync(() => reader(context, budget)),
    ({ objects, paths, sandbox }) => {
      for (const path of paths) rmSync(path, { force: true })
      const drops = objects.map(({ kind, name }) => `DROP ${kind} IF EXISTS ${name}`).reverse()
      return drops.length === 0 ? Effect.void : Effect.ignore(sandbox.run(drops.join("; ")))
    }
  )

/** The name for a temporary object that the reader is about to make. */
export const newObject = ({ objects, sandbox }: Reader, kind: "TABLE" | "VIEW", prefix: string): string => {
  const name = sandbox.uniqueName(prefix)
  objects.push({ kind, name })
  return name
}
