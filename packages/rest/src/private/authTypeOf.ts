/** The scheme that a catalog's properties name, in lower case. It may be one that we lack. */
export const authTypeOf = (properties: Readonly<Record<string, string>>): string =>
  properties["rest.sigv4-enabled"]?.toLowerCase() === "true"
    ? "sigv4"
    : (properties["rest.auth.type"]?.toLowerCase() ?? "oauth2")
