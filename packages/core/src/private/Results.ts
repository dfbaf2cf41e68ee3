/** For an engine that has to hold a result on the heap, within the budget of all collected results. */
export { collect } from "../internal/collect.js"
export { forEachChunk, whole, wholeOf } from "../internal/whole.js"
