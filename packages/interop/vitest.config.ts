import { defineConfig } from "vitest/config"
import { BaseSequencer, type TestSpecification } from "vitest/node"

const slowest = ["spark", "install", "trino", "faults", "docs", "pyiceberg", "storage", "rck", "trust", "postgres"]

/** Starts the long suites first, so that none is left to run alone at the end. */
class SlowestFirst extends BaseSequencer {
  override async sort(files: Array<TestSpecification>): Promise<Array<TestSpecification>> {
    const rank = ({ moduleId }: TestSpecification) =>
      [...slowest, ""].findIndex((name) => moduleId.includes(`/suites/${name}`))
    return files.toSorted((a, b) => rank(a) - rank(b))
  }
}

export default defineConfig({
  ssr: { resolve: { conditions: ["@effect-iceberg/source"] } },
  test: {
    include: ["suites/**/*.test.ts"],
    // Vitest's default leaves a core free, which is half of a small machine.
    maxWorkers: 2,
    minWorkers: 1,
    sequence: { sequencer: SlowestFirst },
    testTimeout: 300_000,
    // A suite's first run installs its programs.
    hookTimeout: 900_000,
    env: { AWS_EC2_METADATA_DISABLED: "true" }
  }
})
