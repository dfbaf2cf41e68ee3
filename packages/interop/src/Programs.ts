/** Every program that a suite needs, with its version. Each effect installs on first use, and gives the place. */
import { mkdirSync, readdirSync, rmSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Install from "./Install.js"
import * as Process from "./Process.js"

const iceberg = "1.11.0"

export const minio: Effect.Effect<string> = Install.conda("minio-server=2025.01.20")

export const seaweedFs: Effect.Effect<string> = Install.conda("seaweedfs=4.18")

export const postgres: Effect.Effect<string> = Install.conda("postgresql=18")

/** An interpreter that has PyIceberg, DataFusion with iceberg-rust's table provider, and Substrait's messages. */
export const pyiceberg: Effect.Effect<string> = Install.python(
  "pyiceberg[pyarrow,sql-sqlite,s3fs,snappy,pyiceberg-core,datafusion]==0.12.0",
  "substrait-protobuf==0.108.0"
)

export const gcsEmulator: Effect.Effect<string> = Install.python("gcp-storage-emulator==2026.7.19")

export const pyspark: Effect.Effect<string> = Install.python("pyspark==4.1.4", "pyarrow==27.0.0")

export const sparkJars: Effect.Effect<string> = Install.maven(
  `org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:${iceberg}`,
  `org.apache.iceberg:iceberg-aws-bundle:${iceberg}`,
  "org.xerial:sqlite-jdbc:3.53.4.0"
)

export const compatibilityKit: Effect.Effect<string> = Install.maven(
  `org.apache.iceberg:iceberg-open-api:${iceberg}:tests`,
  `org.apache.iceberg:iceberg-open-api:${iceberg}:test-fixtures`,
  `org.apache.iceberg:iceberg-api:${iceberg}`,
  `org.apache.iceberg:iceberg-api:${iceberg}:tests`,
  `org.apache.iceberg:iceberg-core:${iceberg}`,
  `org.apache.iceberg:iceberg-core:${iceberg}:tests`,
  "org.junit.platform:junit-platform-console-standalone:1.13.4",
  "org.assertj:assertj-core:3.27.3",
  "org.awaitility:awaitility:4.3.0",
  "org.apache.hadoop:hadoop-client-api:3.4.1",
  "org.apache.hadoop:hadoop-client-runtime:3.4.1"
)

// The last release on Maven Central.
const trinoVersion = "476"

export const trino: Effect.Effect<string> = Install.once("trino", [trinoVersion], (cwd) =>
  Effect.gen(function* () {
    const artifact = `io.trino:trino-server:${trinoVersion}:tar.gz`
    mkdirSync(cwd)
    yield* Process.run("mvn", ["-q", "-B", "dependency:copy", `-Dartifact=${artifact}`, `-DoutputDirectory=${cwd}`], {
      cwd
    })
    const archive = join(cwd, `trino-server-${trinoVersion}.tar.gz`)
    yield* Process.run("tar", ["xzf", archive, "--strip-components=1"], { cwd })
    rmSync(archive)
    // Each plugin adds to the start-up time.
    for (const plugin of readdirSync(join(cwd, "plugin"))) {
      if (plugin !== "iceberg") rmSync(join(cwd, "plugin", plugin), { recursive: true })
    }
  })
)

export const trinoJava: Effect.Effect<string> = Install.conda("openjdk=25")

/** The jar of Nessie's server, which holds its dependencies. It runs on `trinoJava`. */
export const nessie: Effect.Effect<string> = Install.mavenFile(
  "org.projectnessie.nessie:nessie-quarkus:0.99.0:jar:runner"
)

/** What Apache's reference REST server needs beside the `compatibilityKit`. */
export const referenceServerJars: Effect.Effect<string> = Install.maven(
  "org.eclipse.jetty.ee10:jetty-ee10-servlet:12.1.8",
  `org.apache.iceberg:iceberg-aws:${iceberg}`,
  `org.apache.iceberg:iceberg-aws-bundle:${iceberg}`,
  "org.xerial:sqlite-jdbc:3.53.4.0"
)

export const miniStack: Effect.Effect<string> = Install.python("ministack==1.5.33", "boto3==1.43.106")
