/** The rules about storage properties that a catalog's client needs too. */
export { refuseOwn } from "../internal/honoured.js"
export { hasCredential, isTrue } from "../internal/properties.js"
export { storeOfScheme } from "../internal/schemes.js"
