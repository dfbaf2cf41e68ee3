import * as EngineSuite from "../src/EngineSuite.js"
import * as Lakehouse from "../src/Lakehouse.js"

EngineSuite.run("DuckDB", Lakehouse.layerWith({ engine: { isolation: "instance" } }))
