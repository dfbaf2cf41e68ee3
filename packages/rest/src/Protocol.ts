/** The protocol's names that an application needs. */

/** The kinds of token in an exchange, in the order in which a session's credentials are tried. */
export const tokenTypes = {
  idToken: "urn:ietf:params:oauth:token-type:id_token",
  accessToken: "urn:ietf:params:oauth:token-type:access_token",
  jwt: "urn:ietf:params:oauth:token-type:jwt",
  saml2: "urn:ietf:params:oauth:token-type:saml2",
  saml1: "urn:ietf:params:oauth:token-type:saml1"
} as const
