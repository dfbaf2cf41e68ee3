import * as Fiber from "effect/Fiber"
import type { FiberRefs } from "effect/FiberRefs"
import * as Option from "effect/Option"

/** A fiber's inbox, which Effect 3 does not declare. It is read before the fiber's next operation. */
interface Inbox {
  readonly tell: (message: {
    readonly _tag: "Stateful"
    readonly onFiber: (fiber: { readonly setFiberRefs: (refs: FiberRefs) => void }) => void
  }) => void
}

const hasInbox = (fiber: object): fiber is Inbox => "tell" in fiber

/**
 * Undoes the join that the running fiber is in the middle of. A join copies the other fiber's services and the
 * annotations of its logs and spans, and those of another request describe another caller. Effect has no public way to
 * decline them. Were this one to stop working, the joiner would lose its session, and still not gain the other's.
 */
export const inheritNothing = (): void => {
  const joiner = Option.getOrUndefined(Fiber.getCurrentFiber())
  if (joiner === undefined || !hasInbox(joiner)) return
  const own = joiner.getFiberRefs()
  joiner.tell({ _tag: "Stateful", onFiber: (fiber) => fiber.setFiberRefs(own) })
}
