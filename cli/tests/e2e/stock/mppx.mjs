// Pays with mppx, or runs its validator, and prints what happened as JSON.
import { Mppx, tempo } from "mppx/client";
import { validate } from "mppx/validation";
import { createClient, http } from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { tempoLocalnet } from "viem/chains";

/** @type {{proxy: string, rpc: string, chainId: number, key: `0x${string}`, url: string, bodies: string[]}} */
const { proxy, rpc, chainId, key, url, bodies } = JSON.parse(process.argv[2]);

// mppx and viem know public hosts, and reach every host through fetch.
const anywhere = globalThis.fetch;
globalThis.fetch = (input, init) => {
  const { origin } = new URL(input instanceof Request ? input.url : input);
  if (origin !== proxy && origin !== rpc) throw new Error(`${origin} is not part of this test`);
  return anywhere(input, init);
};

// anvil's rules for expiring nonces are older than viem's: nonce 0, and 30 seconds at most.
const [prepare, when] = tempoLocalnet.prepareTransactionRequest;
/** @type {typeof prepare} */
const forAnvil = (request, context) =>
  prepare({ validBefore: Math.floor(Date.now() / 1000) + 25, ...request, nonce: 0 }, context);
const chain = {
  ...tempoLocalnet,
  id: chainId,
  rpcUrls: { default: { http: [rpc] } },
  prepareTransactionRequest: [forAnvil, when],
};
const client = createClient({ chain, transport: http(rpc) });
const wallet = { account: privateKeyToAccount(key), getClient: () => client };

/** @param {typeof fetch} pay */
async function buy(pay) {
  const answers = [];
  for (const body of bodies) {
    const headers = { "content-type": "application/json" };
    const response = await pay(url, { method: "POST", headers, body });
    const { status } = response;
    answers.push({ status, headers: Object.fromEntries(response.headers), body: await response.text() });
  }
  return answers;
}

/** @param {"pull" | "push"} mode */
const charge = (mode) => buy(Mppx.create({ methods: [tempo.charge({ ...wallet, mode })], polyfill: false }).fetch);

/** @type {Record<string, () => Promise<unknown>>} */
const steps = {
  pull: () => charge("pull"),
  push: () => charge("push"),
  async session() {
    const session = tempo.session.manager({ ...wallet, maxDeposit: "1" });
    return { answers: await buy(session.fetch), closed: await session.close() };
  },
  // Its payment phase picks RPC hosts of its own.
  validate: () => validate({ url: proxy, endpoint: `POST:${new URL(url).pathname}`, body: bodies[0], skipPayment: true }),
};
/** @type {Record<string, unknown>} */
const results = {};
for (const step of process.argv[1].split(",")) results[step] = await steps[step]();
console.log(JSON.stringify(results));
