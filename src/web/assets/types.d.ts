// What the server sends; see view.rs. Figures that people read come as text, so that they are those of the terminal.

export interface Card {
  id: string;
  title: string;
  project: string;
  state: string;
  group: "needs" | "live" | "ended";
  /** How many items of the inbox are its. */
  needs: number;
  progress: string;
  spent: string | null;
  started: string;
}

export interface Question {
  text: string;
  options: { letter: string; text: string }[];
  default: string;
}

export interface Item {
  id: string;
  run: string | null;
  /** The item of the queue, or the pull request, that it is about. */
  queue_item: string | null;
  /** The story's, or else the run's or the queued item's. */
  title: string;
  project: string;
  story: string | null;
  kind: string;
  label: string;
  text: string;
  since: string;
  command: string;
  advice: string;
  instructions: string | null;
  /** Why its project cannot be worked on. */
  missing: string | null;
  /** A planner's, if those are what it is about. */
  questions: Question[];
}

export interface Queue {
  items: QueueItem[];
  total: number;
  /** How many items are in each state, in words. */
  counts: string;
  pulls: Pull[];
  total_pulls: number;
  /** Whether it has work, and the executor is down. */
  held_up: boolean;
}

export interface QueueItem {
  id: string;
  state: "waiting" | "running" | "scheduled";
  run: string | null;
  next: string | null;
  project: string;
  title: string;
  reason: string;
  /** Whether it needs a person, who can have it go on. */
  can_resume: boolean;
}

export interface Pull {
  id: string;
  number: number;
  /** Only ever an address of the web. */
  link: string | null;
  project: string;
  title: string;
  branch: string;
  notes: string | null;
  run: string;
  updated: string;
  can_resume: boolean;
}

export interface Run {
  card: Card;
  /** The last record that it reflects. */
  seq: number;
  reason: string;
  branch: string;
  verified: boolean;
  confined: boolean;
  ended: boolean;
  missing: string | null;
  stories: { total: number; done: number };
  turns: string;
  cost: string | null;
  tokens: string | null;
  estimated: boolean;
  worked: string;
  active: { story: string | null; step: string; attempt: number | null }[];
  now: string[];
  questions: Question[];
  to_approve: string[];
  gates_to_approve: { name: string; command: string }[];
  set_aside: string[];
  final_review: { rounds: number; open: boolean } | null;
}

export interface StoryRow {
  id: string;
  title: string;
  state: string;
  commit?: string | null;
  reason?: string | null;
  /** Its attempts, time and cost. */
  spent?: string;
}

/** A story or a PRD, as the plan has it. */
export interface PlanEntry {
  id: string;
  title: string;
  description: string;
  criteria: string[];
  facts: [string, string][];
}

export interface Story {
  entry: PlanEntry;
  /** The agent's whole message, if it asks something. */
  question: string | null;
}

export interface Outline {
  title: string | null;
  description: string;
  facts: [string, string][];
  groups: { title: string; description: string; entries: PlanEntry[] }[];
}

export interface Period {
  from: string;
  to: string | null;
  took: string | null;
}

export interface Step extends Period {
  id: number;
  step: string;
  story: string | null;
  title: string | null;
  failed: boolean;
  is_turn: boolean;
}

/** Steps of one kind that are too old to be listed, and too close to be told apart. */
export interface Stretch extends Period {
  steps: number;
  failed: boolean;
  is_turn: boolean;
}

export interface Whole {
  stories: StoryRow[];
  prds: StoryRow[];
  steps: number;
  earlier: Stretch[];
  /** `share` is the part of the last point's cost, from 0 to 1. */
  costs: { at: string; share: number; label: string }[];
  by_step: { name: string; worked_ms: number; spent: string }[];
  guidance: { id: number; by: string; stories: string[]; text: string }[];
  changes: number;
  /** The end of the run's diff. */
  tip: string | null;
}

export interface Past {
  /** What needs the whole journal. In a long run it comes a little later. */
  whole: Whole | null;
  seq: number;
  steps: Step[];
  waits: (Period & { text: string })[];
  news: { seq: number; at: string; text: string; done: boolean }[];
  changes: { seq: number; at: string; story: string | null; stage: string; to: string }[];
  tests: { at: string; story: string | null; text: string; suspect: boolean }[];
}

export interface Effect {
  done: string;
  undo: string | null;
}

export interface Ballot {
  member: string;
  round: number;
  vote: string;
  reason: string;
  by: string;
}

export interface VoteRow {
  id: string;
  at: string;
  action: string;
  story: string | null;
  outcome: string;
  result: string;
  proposer: string;
  ballots: number;
}

export interface Vote {
  row: VoteRow;
  trigger: string;
  reason: string;
  evidence: [string, string][];
  ballots: Ballot[];
  effect: Effect | null;
  note: string | null;
  can_undo: boolean;
}

export interface Member {
  name: string;
  backend: string;
  unreachable: string | null;
  last_patrol: string | null;
  next_patrol: string | null;
}

export interface Daemons {
  executor: number | null;
  committee: { members: Member[]; open_votes: number } | null;
  /** For each daemon that does not answer, the sentence that says so. */
  silence: { executor: string | null; committee: string | null };
}

export interface Patrol {
  at: string;
  member: string;
  trigger: string;
  findings: string;
  guidance: string | null;
  vote: string | null;
  by: string;
}

/** A step that is running, and the size of its log. */
export interface Output {
  id: number;
  story: string | null;
  step: string;
  size: number;
}

/** The `lines` of a log between the bytes `from` and `to`, and the `unfinished` one after them. */
export interface LogPiece {
  from: number;
  to: number;
  lines: string;
  unfinished: string;
  has_more: boolean;
  exists: boolean;
}

export interface Thought {
  seq: number;
  at: string;
  task: string;
  phase: string;
  by: string | null;
  outcome: string;
  weighing: string;
  options: string[];
  choice: string;
  why: string;
  next: string;
}

export interface Cell {
  kind: string;
  text: string;
}

export interface Section {
  id: string;
  title: string;
  columns: string[];
  rows: { cells: Cell[]; notes: (Cell & { label: string })[] }[];
  footnote: string | null;
}

export interface Report {
  title: string;
  verdict: { kind: string; text: string };
  sections: Section[];
}

/** The parts that the feed sends. One that has not come yet is missing. */
export interface Parts {
  runs?: Card[];
  inbox?: { items: Item[]; total: number };
  queue?: Queue;
  /** The last record of each run in the inbox. */
  seen?: Record<string, number>;
  daemons?: Daemons;
  trouble?: string | null;
  run?: Run | null;
  output?: Output[];
  votes?: VoteRow[];
  patrols?: { latest: Patrol[]; total: number; final_review: Patrol[] };
  past?: Past | { error: string };
}
