/** Finds the intervals that overlap another, in time that follows the number found rather than the number held. */

/** Both ends are included. An absent one is open. */
export interface Interval<K> {
  readonly lower: K | undefined
  readonly upper: K | undefined
}

/** Gives the items in the order of their lower ends. */
export type Intervals<K, A> = (interval: Interval<K>) => Array<A>

export const make = <K, A>(
  items: ReadonlyArray<A>,
  intervalOf: (item: A) => Interval<K>,
  compare: (a: K, b: K) => number
): Intervals<K, A> => {
  const intervals = items.map(intervalOf)
  // Keys are compared once, to rank them. A search then compares small integers.
  const keys = intervals.flatMap(({ lower, upper }) => [lower, upper].filter((key) => key !== undefined)).sort(compare)
  const countBelow = (key: K, orEqual: boolean): number => {
    let [low, high] = [0, keys.length]
    while (low < high) {
      const middle = (low + high) >>> 1
      const order = compare(keys[middle]!, key)
      if (order < 0 || (orEqual && order === 0)) low = middle + 1
      else high = middle
    }
    return low
  }
  const ranked = intervals
    .map(({ lower, upper }, index) => ({
      item: items[index]!,
      lower: lower === undefined ? -1 : countBelow(lower, false),
      upper: upper === undefined ? keys.length : countBelow(upper, false)
    }))
    .sort((a, b) => a.lower - b.lower)

  // The sorted list is read as a balanced tree, in which each middle holds the highest upper end of its part.
  const highest = new Int32Array(ranked.length)
  const summarize = (from: number, to: number): number => {
    if (from >= to) return -1
    const middle = (from + to) >>> 1
    return (highest[middle] = Math.max(ranked[middle]!.upper, summarize(from, middle), summarize(middle + 1, to)))
  }
  summarize(0, ranked.length)

  return ({ lower, upper }) => {
    const least = lower === undefined ? -1 : countBelow(lower, false)
    const beyond = upper === undefined ? keys.length : countBelow(upper, true)
    const found: Array<A> = []
    const search = (from: number, to: number): void => {
      const middle = (from + to) >>> 1
      if (from >= to || highest[middle]! < least) return
      search(from, middle)
      const node = ranked[middle]!
      if (node.lower >= beyond) return
      if (node.upper >= least) found.push(node.item)
      search(middle + 1, to)
    }
    search(0, ranked.length)
    return found
  }
}
