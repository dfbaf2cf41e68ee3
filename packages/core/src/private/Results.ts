/** For an engine that has to hold a result on the heap, within the budget of all collected results. */
export { collect } from "../internal/collect.js"
/** For an engine that has all of a result at once. */
export { whole, wholeOf } from "../internal/whole.js"
