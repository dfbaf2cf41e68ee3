export { forEachRun, stage } from "../driver/staging.js"
