/** One writer does what it likes with its own table's files and properties, and every other table stays safe. */
import * as Location from "@effect-iceberg/storage/Location"
import * as Properties from "@effect-iceberg/testing/Properties"
import { FastCheck as fc } from "effect"
import { expect, it } from "vitest"
import { schema, setProperties } from "../harness.js"
import { appendFiles, dataFilesOf } from "./served.js"
import { serve, tempFolder } from "./world.js"

const keys = ["write.data.path", "write.metadata.path", "write.object-storage.path", "effect-iceberg.in-place-folders"]
const valueOf = (key, folder) => (key.endsWith("folders") ? JSON.stringify([`${folder}/`]) : folder)

const cleansUp = { "write.metadata.delete-after-commit.enabled": "true", "write.metadata.previous-versions-max": "1" }

/** Changes to the writer's current metadata file. `aim` is a folder that is not its own. */
const forgeries = {
  location: ({ aim }) => ({ location: aim }),
  property: ({ aim, key }, json) => ({ properties: { ...json.properties, [key]: valueOf(key, aim) } }),
  uuid: ({ victim }) => ({ "table-uuid": victim["table-uuid"] }),
  log: ({ victimFile }) => ({
    properties: cleansUp,
    "metadata-log": [{ "timestamp-ms": 1, "metadata-file": victimFile }]
  }),
  lists: ({ victim }, json) => ({
    snapshots: json.snapshots.map((one) => ({ ...one, "manifest-list": victim.snapshots[0]["manifest-list"] }))
  }),
  statistics: ({ victimFile }, json) => ({
    "partition-statistics": json.snapshots.map((one) => ({
      "snapshot-id": one["snapshot-id"],
      "statistics-path": victimFile,
      "file-size-in-bytes": 1
    }))
  }),
  everything: ({ victim }) => victim,
  nonsense: () => ({ schemas: 1 })
}

const commit = (step, ...updates) => step.api(`POST ${step.path}`, { requirements: [], updates })

const moves = {
  commitProperty: (step) => step.api(`POST ${step.path}`, setProperties({ [step.key]: valueOf(step.key, step.aim) })),
  commitLocation: (step) => commit(step, { action: "set-location", location: step.aim }),
  stageThere: ({ aim, api }) =>
    api("POST namespaces/sales/tables", { name: "s", schema, location: aim, "stage-create": true }),
  appendTheirs: ({ name, victimData, world }) => world.sales.run(appendFiles(name, victimData)),
  deleteMetadata: ({ file, world }) => world.remove(file),
  ...Object.fromEntries(
    Object.entries(forgeries).map(([name, forge]) => [
      name,
      (step) => step.world.edit(step.file, (json) => forge(step, json))
    ])
  )
}

/** What the server, and a job with wider rights, are then asked to do with the table. */
const uses = {
  commit: (step) => step.api(`POST ${step.path}`, setProperties({ n: "1" })),
  purge: (step) => step.api(`DELETE ${step.path}?purgeRequested=true`),
  register: ({ api, file, table }) =>
    api("POST namespaces/sales/register", { name: table, "metadata-location": file, overwrite: true }),
  insert: ({ name, world }) => world.job(`INSERT INTO ${name} VALUES (2)`),
  compact: ({ name, world }) => world.job(`OPTIMIZE ${name} FULL`),
  expire: ({ name, world }) =>
    world.job(`INSERT OVERWRITE ${name} VALUES (2); EXPIRE SNAPSHOTS FROM ${name} OLDER THAN now() + INTERVAL 1 DAY`),
  removeOrphans: ({ name, world }) => world.job(`REMOVE ORPHAN FILES FROM ${name} OLDER THAN now() FORCE`),
  purgeByJob: ({ name, world }) => world.job(`DROP TABLE ${name} PURGE FORCE`)
}

const oneOf = (values) => fc.noBias(fc.constantFrom(...values))

const steps = fc.array(
  fc.record({
    move: oneOf(Object.keys(moves)),
    aim: oneOf(["victim", "victimData", "namespace", "root", "later", "climb", "disk"]),
    key: oneOf(keys),
    use: oneOf(Object.keys(uses))
  }),
  { minLength: 2, maxLength: 3 }
)

/** A refusal is as good as a success here. A defect is neither. */
const refusalsAside = (promise) => promise.catch((error) => expect(error).toHaveProperty("_tag"))

export const freeRein = (store, runs) =>
  it("a writer with free rein over its own table reaches no other", { timeout: 600_000 }, async () => {
    const world = await serve(store())
    const { root, sales } = world
    const { body } = await world.hr.api("GET namespaces/hr/tables/pay")
    const victim = { victim: body.metadata, victimFile: body["metadata-location"] }
    const victimData = await world.hr.run(dataFilesOf("hr.pay"))
    const [disk, before] = [tempFolder(), await world.contents(`${root}/hr`)]
    let tables = 0

    const property = fc.asyncProperty(steps, async (script) => {
      const table = `t${tables++}`
      const [name, path] = [`sales.${table}`, `namespaces/sales/tables/${table}`]
      await sales.run(`CREATE TABLE ${name} AS SELECT 1 AS id`)
      const own = await world.load(name)
      const { location } = body.metadata
      const aims = {
        victim: location,
        victimData: `${location}/data`,
        namespace: `${root}/hr`,
        root,
        later: `${root}/finance`,
        climb: `${own.location}/../../hr`,
        disk
      }

      let { file } = own
      const api = async (route, request) => {
        const reply = await sales.api(route, request)
        file = reply.body?.["metadata-location"] ?? file
        for (const { prefix } of reply.body?.["storage-credentials"] ?? []) expect(prefix).toContain(own.location)
        return reply
      }

      for (const { aim, key, move, use } of script) {
        const step = () => ({ ...victim, victimData, world, api, table, name, path, file, key, aim: aims[aim] })
        world.touched.length = 0
        await refusalsAside(moves[move](step()))
        await world.restart()
        await api(`GET ${path}`)
        await api(`GET ${path}/credentials`)
        await refusalsAside(uses[use](step()))
        await api(`GET ${path}`)

        expect(world.touched.filter((at) => !Location.contains(own.location, at))).toEqual([])
        const other = await world.hr.api("GET namespaces/hr/tables/pay")
        expect(other.body["storage-credentials"]).toHaveLength(1)
        expect(other.body.config).not.toHaveProperty(["effect-iceberg.not-owned"])
      }
      expect(await world.contents(`${root}/hr`)).toEqual(before)
      expect([204, 404]).toContain((await api(`DELETE ${path}`)).status)
    })
    await fc.assert(property, Properties.parameters(runs))

    expect(await world.list(disk)).toEqual([])
    expect(await world.hr.run("INSERT INTO hr.pay VALUES (8); FROM hr.pay ORDER BY id")).toEqual([[7], [8]])
  })
