/** The data files of a copy, as the text that the database keeps. */
import type { DataFile } from "@effect-iceberg/format/DataFile"
import type { FormatError } from "@effect-iceberg/format/FormatError"
import * as Json from "@effect-iceberg/format/private/Json"
import * as ContentFileJson from "@effect-iceberg/format/private/ContentFileJson"
import * as Either from "effect/Either"

const specs: ContentFileJson.Specs = new Map([[0, []]])

export const encode = (files: ReadonlyArray<DataFile>): string =>
  files.map((file) => Json.stringify(ContentFileJson.write(file, specs))).join("\n")

export const decode = (text: string): Either.Either<ReadonlyArray<DataFile>, FormatError> =>
  Either.all(
    (text.match(/[^\n]+/g) ?? []).map((line) =>
      Either.flatMap(Json.parse(line), (json) => ContentFileJson.read(json, specs, true))
    )
  )
