import * as ChaosSuite from "@effect-iceberg/soak/ChaosSuite"
import { describe } from "@effect/vitest"
import * as Minio from "../../src/Minio.js"

describe("under random faults, on MinIO", () => ChaosSuite.run(() => Minio.start, [{}, { isolation: "process" }]))
