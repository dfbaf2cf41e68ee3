/** Scans that the catalog plans: at once, in pages, or after a wait. */
import { type CatalogError, CatalogUnavailable } from "@effect-iceberg/core/CatalogError"
import type { Grant } from "@effect-iceberg/core/FileIO"
import type { PlannedTask, Request, ScanPlanner } from "@effect-iceberg/core/ScanPlanner"
import { Malformed } from "@effect-iceberg/format/FormatError"
import type { Identifier } from "@effect-iceberg/format/Identifier"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import * as ScanTasks from "../../private/ScanTasks.js"
import * as Protocol from "../../private/Protocol.js"
import type { Api } from "./api.js"
import { grantsOf, type Loaded, usable, type Vended } from "./grants.js"
import { checkResiduals, planRequestOf } from "./planRequest.js"

export interface Planning<R> {
  readonly planner: ScanPlanner<R>
  readonly grants: () => ReadonlyArray<Grant>
  /** Replaces the credentials of the plans so far. */
  readonly renew: Effect.Effect<void, CatalogError, R>
}

type Plan = Protocol.Reply<"planScan">

const { cancelPlan, fetchPlan, fetchScanTasks, loadCredentials, planScan } = Protocol.endpoints

const concurrentPages = 4
const longestPauseMs = 2000

const malformed = (reason: string): Malformed => new Malformed({ what: "scan plan", reason })

/** For one loaded table, and so for one caller. */
export const makePlanning = <R>(api: Api<R>, identifier: Identifier, loaded: Loaded): Planning<R> => {
  const { metadata } = loaded
  /** By prefix, so that planning again and again keeps no more. */
  const lent = new Map<string, { readonly planId: string | undefined; readonly credential: Vended[number] }>()
  let grants: ReadonlyArray<Grant> = []

  const keep = (planId: string | undefined, vended: Vended): void => {
    if (vended.length === 0) return
    for (const credential of usable(loaded, vended, {})) lent.set(credential.prefix, { planId, credential })
    grants = grantsOf(Array.from(lent.values(), ({ credential }) => credential))
  }

  const renew = Effect.suspend(() =>
    Effect.forEach(
      api.offers(loadCredentials) ? new Set(Array.from(lent.values(), ({ planId }) => planId ?? []).flat()) : [],
      (planId) =>
        api
          .call(loadCredentials, { ...identifier, query: { planId: encodeURIComponent(planId) }, body: undefined })
          .pipe(Effect.map((reply) => keep(planId, reply["storage-credentials"]))),
      { discard: true }
    )
  )

  const completed = (plan: Plan, planId: string | undefined, pauseMs: number): Effect.Effect<Plan, CatalogError, R> => {
    switch (plan.status) {
      case "completed":
        return Effect.succeed(plan)
      case "cancelled":
        return new CatalogUnavailable({ reason: "it cancelled the scan's plan" })
      case "failed": {
        const error = plan.error ?? { code: 500, type: "", message: "the scan's plan failed" }
        return Protocol.fromErrorModel(planScan, error, { catalog: api.server.name, ...identifier })
      }
      case "submitted":
        if (planId === undefined) return malformed("it was submitted with no plan-id")
        return Effect.delay(api.call(fetchPlan, { ...identifier, planId, body: undefined }), pauseMs).pipe(
          Effect.flatMap((next) => completed(next, planId, Math.min(pauseMs * 2, longestPauseMs)))
        )
    }
  }

  /** In a fiber of its own, since that of an interrupted scan could not time out. The catalog drops a plan anyway. */
  const cancel = (planId: string): Effect.Effect<void, never, R> =>
    api
      .call(cancelPlan, { ...identifier, planId, body: undefined })
      .pipe(
        Effect.timeout("5 seconds"),
        Effect.ignore,
        Effect.interruptible,
        Effect.forkDaemon,
        Effect.flatMap(Fiber.join)
      )

  const plan = Effect.fnUntraced(function* (request: Request) {
    const body = planRequestOf(request, metadata)
    const first = yield* api.call(planScan, { ...identifier, body })
    const planId = first["plan-id"]
    let isFinished = false
    yield* Effect.addFinalizer(() => (isFinished || planId === undefined ? Effect.void : cancel(planId)))

    const { planTimeoutMs } = api.server.settings
    const ready = yield* Effect.timeoutFail(completed(first, planId, 25), {
      duration: planTimeoutMs,
      onTimeout: () =>
        new CatalogUnavailable({ reason: `no plan after ${planTimeoutMs} ms (rest-scan-planning.poll-timeout-ms)` })
    })
    keep(planId, ready["storage-credentials"] ?? [])

    const seen = new Set<string>()
    const waiting: Array<string> = []
    const read = Effect.fnUntraced(function* (page: ScanTasks.ScanTasks) {
      for (const token of page["plan-tasks"] ?? []) {
        // Its files would be read twice, or for ever.
        if (seen.has(token)) return yield* malformed("it names a plan task twice")
        seen.add(token)
        waiting.push(token)
      }
      yield* checkResiduals(page, request)
      return yield* ScanTasks.decode(page, metadata, request.statistics ?? false)
    })
    const fetchPages = Effect.suspend(() =>
      Effect.forEach(
        waiting.splice(0, concurrentPages),
        (token) => api.call(fetchScanTasks, { ...identifier, body: { "plan-task": token } }),
        { concurrency: concurrentPages }
      )
    )

    return Stream.paginateChunkEffect<
      Effect.Effect<ReadonlyArray<ScanTasks.ScanTasks>, CatalogError, R>,
      PlannedTask,
      CatalogError,
      R
    >(Effect.succeed([ready]), (pages) =>
      Effect.map(Effect.flatMap(pages, Effect.forEach(read)), (tasks) => {
        isFinished = waiting.length === 0
        return [Chunk.unsafeFromArray(tasks.flat()), isFinished ? Option.none() : Option.some(fetchPages)]
      })
    )
  })

  return { planner: (request) => Stream.unwrapScoped(plan(request)), grants: () => grants, renew }
}
