import { createRequire } from "node:module"

export const { version }: { readonly version: string } = createRequire(import.meta.url)("../package.json")

export const usage = `Apache Iceberg from the command line.

  effect-iceberg sql CONNECTION [--format FORMAT] [--output PATH] [--namespace NAME] [--timezone ZONE] ["STATEMENTS"]
      Runs statements separated by ";" and prints the last result, or opens a shell. --file PATH reads them from a file,
      or from standard input when PATH is "-". FORMAT is table, json, ndjson, csv, parquet or arrow. In CSV, text that a
      spreadsheet would run gets a "'" before it, unless --exact is given.

  effect-iceberg import CONNECTION NAMESPACE.TABLE FILE... [--mode append|overwrite|upsert] [--key COLUMN]...
                        [--in-place] [--branch NAME] [--timezone ZONE] [--format csv|json|ndjson|parquet]
      Loads the files in one commit, and creates a missing table. "-" is standard input. --in-place adds Parquet files
      without copying them. Where a file leaves a doubt, the error names the flag that settles it:
        --encoding NAME  --date-format DD/MM/YYYY  --decimal-separator .|,  --delimiter TEXT  --null TEXT  --exact
        --skip-lines N  --footer-rows N  --columns A,B,C  --type COLUMN=TYPE  --ignore-unknown-columns

  effect-iceberg register CONNECTION NAMESPACE.TABLE METADATA_FILE
      Registers an existing table.

  effect-iceberg maintain CONNECTION [NAMESPACE[.TABLE]] [--every DURATION] [--dry-run] [--force] [--format FORMAT]
      Does the upkeep that each table needs: compaction, expiry and orphan removal. --force says that you own one
      table's files.

  effect-iceberg maintain CONNECTION NAMESPACE.TABLE --erase [--force]
      Removes deleted rows and dropped columns from every file, and with them the table's history.

  effect-iceberg serve WAREHOUSE [--port N] [--host HOST] [--public-url URL] [--location URL] [--catalog NAME]
                       [--conf KEY=VALUE]... [--trust-issuer URL]... [--audience NAME] [--token-lifetime SECONDS]
                       [--tls-cert PATH --tls-key PATH] [--metrics-port N] [--moved-from DIR]
      Serves the REST catalog, on 127.0.0.1:8181 by default.

  effect-iceberg role set NAME SERVER --file PATH [--catalog NAME]
  effect-iceberg role list SERVER [--format table|json|csv]
  effect-iceberg role remove NAME SERVER
      Manages roles: grants on namespaces and tables, with row filters and masks, in JSON.

  effect-iceberg client add|set ID SERVER RIGHTS [--impersonator] [--engine] [--admin]
  effect-iceberg client rotate ID SERVER [--grace DURATION]
  effect-iceberg client list SERVER [--format table|json|csv]
  effect-iceberg client remove ID SERVER
      Manages OAuth2 clients. "add" and "rotate" print ID:SECRET, once. "set" replaces all but the secret.

  effect-iceberg principal add|set SUBJECT --issuer ISSUER SERVER RIGHTS
  effect-iceberg principal list SERVER [--format table|json|csv]
  effect-iceberg principal remove SUBJECT --issuer ISSUER SERVER
      Manages the users of a trusted issuer, or of an impersonating client, whose id is then the issuer.

  effect-iceberg keys rotate SERVER
      Signs tokens with a new key. Those of the old one stay good until they expire.

  effect-iceberg backup --warehouse DIR FILE
      Copies the warehouse's SQLite database, which may be in use, to a new file.

WAREHOUSE   --warehouse DIR [--database POSTGRES_URL]
CONNECTION  WAREHOUSE, or --uri URL with --credential ID:SECRET or --token TOKEN
            Both take --catalog NAME, and --conf KEY=VALUE with Iceberg's property names.
SERVER      WAREHOUSE, or --uri URL with the --credential or --token of a client marked --admin
RIGHTS      [--scope "SCOPES" [--catalog NAME] [--namespace NAME]...] [--role NAME]... [--attribute KEY=VALUE]...

ICEBERG_WAREHOUSE, ICEBERG_URI and ICEBERG_CATALOG stand in for those flags, and ICEBERG_ENGINE_* set the limits.
Secrets can come from ICEBERG_CREDENTIAL, ICEBERG_TOKEN and ICEBERG_DATABASE_URL. ICEBERG_CONF_S3_SECRET__ACCESS__KEY
sets s3.secret-access-key, and so for any property: "_" stands for "." and "__" for "-".`
