// Hosts one model in a cotick run: see "A host in another language" in docs/internals/protocol.md.
//
// A model has four functions. The transitions change `state`, and may call `hold(seconds)`.
//   start(hold, seed)              returns the first state, which must be plain data
//   output(state)                  returns what it emits at its deadline; it must change nothing
//   internal(state, hold)          at its deadline
//   external(state, inputs, hold)  on input: `inputs` has `events`, `messages` and `now`
// An entity has a fifth. It is asked to switch by an event on the port `x_res`, such as `{ mode: ["fine"] }`.
//   sample(state, now)             returns `[mode, public]`: its active resolutions, and its public fields
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";

const [{ decode, encode }, mqtt] = await Promise.all([import("@msgpack/msgpack"), import("mqtt")]).catch((error) => {
  console.error(`${error.message}\nRun \`npm install\` in ${process.cwd()}`);
  process.exit(2);
});

const VERSION = 1;
const [PRESENCE, ORDERS, REPORT, OUT_OF_STEP, DISMISSAL, FAREWELL, PART_SIZE] = [0, 1, 2, 3, 4, 5, 9];
const [START, STEP, FINISH, SAVE] = [0, 2, 5, 6];
const [EVENT, MESSAGE, OUTPUT] = [0, 3, 4];
const MESSAGE_FIELDS = "id sender receiver type content send_time valid_time transit_time".split(" ");
const NOTHING = new Uint8Array();
const HOLD = "!"; // The port on which `cotick switch` asks for a mode.

const { COTICK_BROKER, COTICK_USERNAME, COTICK_PASSWORD_FILE, COTICK_RUN, COTICK_NAME: name } = process.env;
const password = COTICK_PASSWORD_FILE ? readFileSync(COTICK_PASSWORD_FILE, "utf8").trim() : process.env.COTICK_PASSWORD;

/** Compares tags, and order keys. UTF-8 sorts by code point, which JavaScript's strings do not. */
function compare(a, b) {
  for (let i = 0; i < Math.min(a.length, b.length); i++) {
    const order = typeof a[i] === "string" ? Buffer.from(a[i]).compare(Buffer.from(b[i])) : a[i] - b[i];
    if (order) return order;
  }
  return a.length - b.length;
}

/** The model's side: takes grants, and gives reports. */
class Simulator {
  deadline = null;
  transitions = 0;

  constructor(model) {
    this.model = model;
  }

  obey([phase, tag, , posts, , , setup]) {
    const hold = (seconds) => {
      const ns = Math.round(seconds * 1e9);
      this.deadline = ns ? [tag[0] + ns, 0] : [tag[0], tag[1] + 1];
    };
    if (phase === START) {
      const [[seed]] = setup;
      this.state = this.model.start(hold, seed);
    } else if (phase === STEP) {
      if (this.deadline && compare(tag, this.deadline) === 0) {
        this.deadline = null;
        this.model.internal(this.state, hold);
      }
      if (posts.length) this.model.external(this.state, { ...unpack(posts), now: tag[0] / 1e9 }, hold);
      this.transitions += 1;
    }
  }

  /** Obeys the grants, and reports on the last. An exception in the model ends the run. */
  answer(grants) {
    const [phase, tag] = grants.at(-1);
    try {
      grants.forEach((grant) => this.obey(grant));
      return this.report(phase, tag);
    } catch (error) {
      const failure = [name, tag, String(error), error.stack ?? ""];
      return [null, {}, null, [], null, [0, 0, 0, 0], [], [], failure, null, null];
    }
  }

  report(phase, tag) {
    const emissions = this.deadline ? this.model.output(this.state) : [];
    const promise = emissions.length ? { "": encode([[OUTPUT, [], name, null, emissions]]) } : {};
    const counts = [this.transitions, 0, 0, 0];
    const isAsked = phase === FINISH || phase === SAVE; // a program that drives the run may want to look
    const final = isAsked ? [[`\x01${name}`, Buffer.from(JSON.stringify(this.state)), name, true]] : [];
    const unsaved = phase === SAVE ? "it is rebuilt from its history" : null;
    const samples = this.model.sample ? { [name]: this.model.sample(this.state, tag[0] / 1e9) } : null;
    return [this.deadline, promise, null, [], samples, counts, [], final, null, null, unsaved];
  }
}

function unpack(posts) {
  const inputs = { events: [], messages: [] };
  const parcels = posts.flatMap((post) => decode(post)).sort((a, b) => compare(a[1], b[1]));
  for (const [kind, , , port, value] of parcels) {
    if (kind === EVENT && port !== HOLD) inputs.events.push([port, value]);
    if (kind === EVENT && port === HOLD && value) inputs.events.push(["x_res", { mode: value.split("+") }]);
    if (kind === MESSAGE) inputs.messages.push(Object.fromEntries(MESSAGE_FIELDS.map((key, i) => [key, value[i]])));
  }
  return inputs;
}

/** The bus's side: joins the run, and answers each request once. */
export function host(model) {
  const me = randomBytes(8).toString("hex");
  const topic = `cotick/v${VERSION}/${COTICK_RUN}/host/${name}`;
  let simulator;
  let run = "";
  let partBytes = 256 * 1024; // The coordinator lowers it for a broker that takes less.
  let startedBy; // The coordinator whose START made the simulator.
  const requests = new Map(); // Each coordinator's latest: its parts so far and, once it is whole, our reply.

  function packets(kind, body = NOTHING, { sender = "", sequence = 0 } = {}) {
    const parts = Math.ceil(body.length / partBytes) || 1;
    return Array.from({ length: parts }, (_, part) => {
      const piece = body.subarray(part * partBytes, (part + 1) * partBytes);
      return Buffer.from(encode([VERSION, kind, run, me, sender, sequence, part, parts, piece]));
    });
  }

  function reply(request, runId) {
    const grants = decode(Buffer.concat(request.parts)).map((order) => decode(order)[1]);
    if (grants[0][0] === START) [simulator, run, startedBy] = [new Simulator(model), runId, request.sender];
    if (request.sender !== startedBy) return [OUT_OF_STEP, NOTHING];
    return [REPORT, encode(simulator.answer(grants))];
  }

  const client = mqtt.default.connect(COTICK_BROKER, {
    username: COTICK_USERNAME,
    password,
    will: { topic: `${topic}/up`, payload: packets(FAREWELL)[0] },
  });
  const send = (all) => all.forEach((packet) => client.publish(`${topic}/up`, packet));
  const announce = () => send(packets(PRESENCE, encode([process.pid, [name], {}, null, 0])));
  const heartbeat = setInterval(() => client.connected && announce(), 1000);

  client.on("error", (error) => console.error(`${name}: ${error.message}`));
  client.on("connect", () => {
    client.stream.setNoDelay?.(true);
    client.subscribe(`${topic}/down`, announce);
  });
  client.on("message", (_, packet, { retain }) => {
    const [, kind, runId, sender, addressee, sequence, part, parts, body] = decode(packet);
    if (retain || addressee !== me || client.disconnecting) return;
    if (kind === DISMISSAL) {
      const [status, reason] = decode(body);
      if (status === "refused") console.error(`${name}: ${reason}`);
      process.exitCode = { completed: 0, failed: 1, refused: 2, interrupted: 130 }[status];
      send(packets(FAREWELL));
      clearInterval(heartbeat);
      client.end();
    } else if (kind === PART_SIZE) {
      partBytes = decode(body);
    } else if (kind === ORDERS) {
      if (sequence > (requests.get(sender)?.sequence ?? 0)) requests.set(sender, { sender, sequence, parts: [] });
      const request = requests.get(sender);
      if (sequence !== request?.sequence) return;
      request.parts[part] = body;
      if (Object.keys(request.parts).length < parts) return;
      request.reply ??= reply(request, runId);
      send(packets(...request.reply, request));
    }
  });
}
