// One project, so that with `--no-isolate` a worker loads each module once.
export default [
  {
    // Tests import the packages' sources, so that they need no build.
    ssr: { resolve: { conditions: ["@effect-iceberg/source"] } },
    test: {
      name: "all",
      include: ["packages/*/test/**/*.test.ts"],
      setupFiles: ["packages/duckdb/test/setup.ts"],
      testTimeout: 60_000,
      hookTimeout: 60_000,
      env: { AWS_EC2_METADATA_DISABLED: "true" }
    }
  }
]
