/** The least that a Node server can do: it answers every request with the text that it is given, and prints its port. */
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"

const body = Buffer.from(process.argv[2] ?? "")
const server = createServer((_, response) => {
  response.writeHead(200, { "content-type": "application/json", "content-length": body.length }).end(body)
}).listen(0, "127.0.0.1", () => console.log((server.address() as AddressInfo).port))
