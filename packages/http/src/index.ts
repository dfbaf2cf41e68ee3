export * as Authenticator from "./Authenticator.js"
export * as HttpApiSession from "./HttpApiSession.js"
export * as HttpErrors from "./HttpErrors.js"
export * as HttpSession from "./HttpSession.js"
