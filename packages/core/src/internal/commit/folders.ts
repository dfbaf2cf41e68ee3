export { dataFolder, metadataFolder } from "@effect-iceberg/format/TableProperties"
