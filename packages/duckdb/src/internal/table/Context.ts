/** Where a scan runs, and what it leaves there. */
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { rmSync } from "node:fs"
import type { Sandbox } from "../driver/Sandbox.js"
import type { Limits } from "../limits.js"
import * as Budget from "./byteBudget.js"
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

/** A sandbox serves one statement. Finding the budget by it means that no caller can forget to pass one on. */
const budgets = new WeakMap<Sandbox, Budget.Budget>()

export const budgetOf = ({ engine, sandbox }: Context): Budget.Budget => {
  const budget = budgets.get(sandbox) ?? Budget.make(engine.limits.fetchBytes)
  budgets.set(sandbox, budget)
  return budget
}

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
