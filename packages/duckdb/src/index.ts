export * as Arrow from "./Arrow.js"
export * as DuckDbEngine from "./DuckDbEngine.js"
