import { describe } from "vitest"
import { freeRein } from "./trust/freeRein.js"
import { owners } from "./trust/owners.js"
import { served, servedFromDisk } from "./trust/served.js"

const noBucket = () => undefined

describe("on a local folder", () => {
  served(noBucket)
  servedFromDisk()
  owners(noBucket)
  freeRein(noBucket, 12)
})
