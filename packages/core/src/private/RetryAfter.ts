/** The wait that a `Retry-After` header asks for, whether it gives seconds or a date. */
export const retryAfterMs = (header: string | undefined): number | undefined => {
  if (header === undefined) return undefined
  const wait = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now()
  return Number.isNaN(wait) ? undefined : Math.max(0, wait)
}
