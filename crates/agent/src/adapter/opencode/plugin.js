// Ralph's plugin for `opencode run`, whose own output has nothing of subagents, of a reply that is still
// streaming, of a tool that is still running, or of the turn's end. It adds those as lines of JSON.

// Ralph lists the variables that it set only for OpenCode's start. They are not for the agent's commands, and
// an OpenCode that one of those starts finds no list, and stays silent.
const added = process.env.RALPH_OPENCODE_ADDED;
for (const name of ["RALPH_OPENCODE_ADDED", ...(added ?? "").split(" ")]) delete process.env[name];

const subagents = new Set();
const running = new Set();
const models = new Map();
let lastStreamed = 0;

const print = (type, fields) => process.stdout.write(`${JSON.stringify({ type, ...fields })}\n`);

async function event({ event: { type, properties } }) {
  const { info, part, sessionID } = properties ?? {};
  if (type === "session.created" && info.parentID) {
    subagents.add(info.id);
  } else if (type === "message.updated" && info.modelID) {
    models.set(info.sessionID, info.modelID);
  } else if (type === "message.part.delta" && Date.now() - lastStreamed >= 500) {
    lastStreamed = Date.now();
    print("ralph_streaming");
  } else if (type === "message.part.updated" && part.type === "step-finish") {
    print("ralph_step", { part, model: models.get(part.sessionID) });
  } else if (type === "message.part.updated" && part.type === "tool") {
    tool(part);
  } else if (type === "session.status" && properties.status.type === "idle" && !subagents.has(sessionID)) {
    print("ralph_idle");
  }
}

// A call is updated each time that its command prints, and is told of only once.
function tool(part) {
  const { callID: id, state } = part;
  if (state.status === "running" && !running.has(id)) {
    running.add(id);
    print("ralph_calling", { id, timeout: state.input?.timeout });
  } else if (["completed", "error"].includes(state.status)) {
    running.delete(id);
    if (subagents.has(part.sessionID)) print("tool_use", { part });
  }
}

export default async () => {
  if (added === undefined) return {};
  print("ralph_loaded");
  return { event };
};
