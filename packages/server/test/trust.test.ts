import { describe } from "vitest"
import { freeRein } from "./trust/freeRein.js"
import { maintenance } from "./trust/maintenance.js"
import { owners } from "./trust/owners.js"
import { served, servedFromDisk } from "./trust/served.js"

const noBucket = () => undefined

describe("on a local folder", () => {
  served(noBucket)
  servedFromDisk()
  owners(noBucket)
  maintenance(noBucket)
  freeRein(noBucket, 12)
})
