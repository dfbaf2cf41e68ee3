/** What passes between the engine and a process that holds one of its instances. */
import * as Duck from "@duckdb/node-api"
import { deserialize, serialize } from "node:v8"
import type { Bound, Driver, Rows, Settings, TypedColumn } from "./Driver.js"

declare const packed: unique symbol

/** A structured clone loses the classes of DuckDB's types and values, so those travel by name. */
export interface Packed<A> {
  readonly [packed]?: A
  readonly tree: Tree
}

type Tree =
  | { readonly leaf: unknown }
  | ReadonlyArray<Tree>
  | { readonly kind: string; readonly fields: ReadonlyArray<readonly [string, Tree]> }

const classes = Object.entries(Duck).flatMap(([name, value]): ReadonlyArray<[string, object]> => {
  const prototype: unknown = typeof value === "function" ? value.prototype : undefined
  return typeof prototype === "object" && prototype !== null ? [[name, prototype]] : []
})
const prototypes = new Map(classes)
const kinds = new Map<unknown, string>(classes.map(([name, prototype]) => [prototype, name]))

const toTree = (value: unknown): Tree => {
  if (typeof value !== "object" || value === null || value instanceof Uint8Array) return { leaf: value }
  if (Array.isArray(value)) return value.map(toTree)
  const fields = Object.entries(value).map(([name, field]) => [name, toTree(field)] as const)
  return { kind: kinds.get(Object.getPrototypeOf(value)) ?? "", fields }
}

const fromTree = (tree: Tree): unknown => {
  if ("leaf" in tree) return tree.leaf
  if (!("kind" in tree)) return tree.map(fromTree)
  const fields = Object.fromEntries(tree.fields.map(([name, field]) => [name, fromTree(field)]))
  return Object.setPrototypeOf(fields, prototypes.get(tree.kind) ?? Object.prototype)
}

export const pack = <A>(value: A): Packed<A> => ({ tree: toTree(value) })

export const unpack = <A>({ tree }: Packed<A>): A => fromTree(tree) as A

export const seal = (rows: Rows): Uint8Array => serialize(pack(rows))

export const unseal = (bytes: Uint8Array): Rows => unpack<Rows>(deserialize(bytes))

export interface Calls extends Omit<Driver, "columns"> {
  readonly start: (settings: Settings, mostBytes: number) => Promise<void>
  readonly connect: (caller: string) => Promise<void>
  readonly columns: (statement: Bound) => Promise<Packed<ReadonlyArray<TypedColumn>>>
}

export type Name = keyof Calls

export type Arguments = { readonly [N in Name]: Parameters<Calls[N]> }

export type Results = { readonly [N in Name]: Awaited<ReturnType<Calls[N]>> }

export interface Request<N extends Name = Name> {
  readonly id: number
  readonly name: N
  readonly arguments: Packed<Arguments[N]>
}

export type Reply<N extends Name = Name> =
  | { readonly id: number; readonly value: Results[N] }
  | { readonly id: number; readonly error: string }
