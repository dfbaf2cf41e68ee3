/** `--brief` takes fewer samples of the same work. */
export const isBrief: boolean = process.argv.includes("--brief")

/** How many rounds, runs or seconds to spend. */
export const effort = (full: number, brief: number): number => (isBrief ? brief : full)
