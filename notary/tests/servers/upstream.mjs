// @ts-check
// The application behind each real server. Usage: upstream.mjs PORT, for plain HTTP/1.1 behind a front end, or
// upstream.mjs PORT CHAIN KEY, for HTTP/2 over this runtime's own TLS.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import http from "node:http";
import http2 from "node:http2";

const [port, chain, key] = process.argv.slice(2);

/**
 * @param {http2.Http2ServerRequest | http.IncomingMessage} request
 * @param {any} response Either protocol's response.
 * @returns {Promise<void>}
 */
async function handle(request, response) {
  const hash = createHash("sha256");
  for await (const chunk of request) hash.update(chunk);

  if (request.url === "/public") return response.end("no key needed");
  if (request.headers.authorization !== `Bearer ${process.env.KEY}`) {
    return response.writeHead(401).end(`wrong key: ${request.headers.authorization}`);
  }
  switch (request.url) {
    case "/digest?of=body":
      return response.end(`${request.method} ${request.headers["earnest-binding"]} ${hash.digest("hex")}`);
    case "/download":
      return response.end("0123456789abcdef".repeat(1 << 16));
    case "/stream":
      response.writeHead(200, { "content-type": "text/event-stream", "x-accel-buffering": "no" });
      for (let event = 0; event < 500; event++) {
        response.write(`data: ${event}\n\n`);
        await new Promise((resume) => (event % 25 ? setImmediate(resume) : setTimeout(resume, 1)));
      }
      return response.end();
    case "/ornate":
      response.writeEarlyHints({ link: "</style.css>; rel=preload" });
      response.writeHead(200, { "x-long": "~".repeat(40_000) });
      response.stream.session.goaway();
      response.addTrailers({ "x-checksum": "none" });
      return response.end("ornate");
    default:
      return response.writeHead(404).end("no such path");
  }
}

/** @type {typeof handle} */
const listener = (request, response) => handle(request, response).catch(() => response.destroy());
const paddingStrategy = http2.constants.PADDING_STRATEGY_ALIGNED;
const server = chain
  ? http2.createSecureServer({ cert: readFileSync(chain), key: readFileSync(key), paddingStrategy }, listener)
  : http.createServer(listener);
server.listen(Number(port), "127.0.0.1");
