export { inspect as of } from "./Query.js"
