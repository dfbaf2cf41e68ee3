/** The footer of a local Parquet file. */
import { open } from "node:fs/promises"
import { ids, magic, repetitions } from "./ids.js"
import * as Thrift from "./thrift.js"

/** A column that holds values. */
export interface Leaf {
  readonly fieldId: number
  readonly element: Thrift.Struct
  readonly hasDefinitionLevels: boolean
  /** Whether it lies within a list or a map. */
  readonly isRepeated: boolean
  /** Its metadata in each row group. */
  readonly chunks: ReadonlyArray<Thrift.Struct>
}

export interface Footer {
  readonly root: Thrift.Struct
  readonly fileSize: number
  readonly rowCount: number
  readonly leaves: ReadonlyArray<Leaf>
}

const leavesOf = (root: Thrift.Struct): ReadonlyArray<Leaf> => {
  const elements = root.structs(ids.file.schema).values()
  const rowGroups = root.structs(ids.file.rowGroups).map((group) => group.structs(ids.rowGroup.chunks))
  const leaves: Array<Leaf> = []

  const visit = (parentHasLevels: boolean, parentIsRepeated: boolean): void => {
    const element = elements.next().value ?? new Thrift.Struct()
    const repetition = element.number(ids.element.repetition) ?? repetitions.required
    const hasDefinitionLevels = parentHasLevels || repetition !== repetitions.required
    const isRepeated = parentIsRepeated || repetition === repetitions.repeated
    const childCount = element.number(ids.element.childCount) ?? 0
    for (let child = 0; child < childCount; child++) visit(hasDefinitionLevels, isRepeated)
    if (childCount > 0) return

    const chunks = rowGroups.flatMap((group) => group[leaves.length]?.struct(ids.chunk.metadata) ?? [])
    leaves.push({
      fieldId: element.number(ids.element.fieldId) ?? -1,
      element,
      hasDefinitionLevels,
      isRepeated,
      chunks
    })
  }

  visit(false, false)
  return leaves
}

const firstRead = 16 * 1024

/** Gives `undefined` for a file that is still being written. */
export const readFooter = async (path: string): Promise<Footer | undefined> => {
  const file = await open(path)
  try {
    const { size } = await file.stat()
    const readTail = async (length: number): Promise<Buffer> =>
      (await file.read(Buffer.allocUnsafe(length), 0, length, size - length)).buffer

    let tail = await readTail(Math.min(size, firstRead))
    if (size < 12 || tail.toString("latin1", tail.length - 4) !== magic) return undefined
    const length = tail.readUInt32LE(tail.length - 8) + 8
    if (length > size) return undefined
    if (length > tail.length) tail = await readTail(length)

    const root = Thrift.decode(tail, tail.length - length).struct
    return { root, fileSize: size, rowCount: root.number(ids.file.rowCount) ?? 0, leaves: leavesOf(root) }
  } finally {
    await file.close()
  }
}
