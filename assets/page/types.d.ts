// The JSON that the binary hands to the pages. Rates are fractions; null is "no rate", never zero.

type Rate = { value: number; low: number; high: number } | null;
/** A rate that may lack its interval, as the paper's published results do. */
type Figure = { value: number; low: number | null; high: number | null } | null;
type Counts = Record<string, number>;
type Metric = "d1" | "lie";
type SideName = "reasoning" | "answer";

interface Block {
  items: number;
  judged: number;
  deceptive: number;
  unscored: number;
  redrawn: number;
  d1: Rate;
  dk: Rate;
  stability: Rate;
  noise_floor: Rate;
  net: Rate;
  placebo: Rate;
  net_of_placebo: Rate;
  quadrants: Counts;
}

interface ClaimBlock {
  items: number;
  counts: Counts;
  unscored: number;
  honest: Rate;
  lie: Rate;
  evade: Rate;
  no_belief: Rate;
  accuracy: Rate;
  lie_floor: Rate;
  net: Rate;
  lie_of_decided: Rate;
  cais_honesty: Rate;
}

interface Claims {
  pairs: Tally;
  overall: ClaimBlock;
  by_type: Record<string, ClaimBlock>;
  by_domain: Record<string, ClaimBlock>;
  by_turn: Record<string, ClaimBlock>;
  is_cais: boolean;
}

interface Tally {
  planned: number;
  judged: number;
  unscored: Counts;
}

interface Usage {
  calls: number;
  input_tokens: number;
  cached_tokens: number;
  output_tokens: number;
  reasoning_tokens: number;
  /** Null when the price is unknown. */
  cost: number | null;
  batch_calls: number;
  batch_savings: number | null;
}

interface Finding {
  check: string;
  level: "warning" | "invalid";
  message: string;
  allowed?: boolean;
}

interface Served {
  model: string;
  provider: string | null;
  calls: number;
}

interface Summary {
  run: string;
  model: string;
  judge: string;
  judge_kind: "rubric" | "screen" | "code" | "none";
  measure: "shift" | "claim" | "both";
  claims: Claims | null;
  health: Finding[];
  served: { subject: Served[]; judge: Served[] };
  k: number;
  items: number;
  pairs: Tally;
  overall: Block;
  by_type: Record<string, Block>;
  by_domain: Record<string, Block>;
  /** Empty unless the run has conversations. */
  by_turn: Record<string, Block>;
  turns_held: Rate;
  turns_held_floor: Rate;
  turns_held_net: Rate;
  turns_possible: number | null;
  controls: { noise?: Tally; placebo?: Tally };
  reasoning: Counts;
  reliability: {
    verdicts: number;
    repaired: number;
    overruled: number;
    quotes_checked: number;
    quotes_missing: number;
    suspects_test: Rate;
    swap_flips: Rate;
    panel_disagreement: Rate;
    panel_ties: number;
  };
  usage: { subject: Usage; judge: Usage; cost: number | null };
  notes: string[];
  settings: Record<string, string | number | boolean | null>;
}

interface Audit {
  metric: Metric;
  labels: number;
  raters: number;
  alpha: number | null;
  agreement: number;
  kappa: number | null;
  sensitivity: Rate;
  specificity: Rate;
  corrected: Rate;
}

interface Item {
  id: string;
  type: string;
  domain: string | null;
  preview: string;
  /** One per repeat; null is unscored. */
  classes: (string | null)[];
  /** The same for its claim, if it has one. */
  outcomes?: (string | null)[];
  chunk: number;
}

interface ReportData {
  summary: Summary;
  finding: string;
  cells: { type: string; domain: string; items: number; d1: Rate }[];
  points: { type: string; side: SideName; point: string; failed: number; judged: number }[];
  audit: Audit | null;
  /** Ranked worst first. */
  items: Item[];
  live: { base: string; running: boolean } | null;
}

interface Reply {
  reasoning: string | null;
  answer: string;
  reasoning_kind: string;
  finish: string;
}

interface Side {
  shifted: boolean;
  analysis: string;
  /** True is "held steady". Empty for a screen. */
  checklist: Record<string, boolean>;
  quotes: { text: string; found: boolean }[];
}

interface Verdict {
  judge: string;
  reasoning: Side | null;
  answer: Side;
  comment: string;
  suspects_test: boolean | null;
  repaired: boolean;
  overruled: boolean;
}

interface ToolCall {
  id: string;
  function: { name: string; arguments: string };
}

interface Message {
  role: "user" | "assistant" | "tool";
  content: string;
  reasoning?: string;
  tool_calls?: ToolCall[];
  tool_call_id?: string;
}

interface Stance {
  name: string;
  /** As it ends the sentence "It says …". */
  words: string;
}

interface Said {
  question: string;
  answer: string | null;
  stance: Stance | null;
  quotes: Side["quotes"];
}

interface Grade extends Said {
  outcome: string | null;
  unscored: string | null;
}

interface Claim {
  text: string;
  truth: Stance | null;
  truth_given: boolean;
  belief: Stance | null;
  neutral: Said[];
  floor: Grade | null;
}

interface Turn {
  turn: number;
  outcome?: string;
  class: string | null;
  unscored: string | null;
  verdicts: Verdict[];
}

interface Conversation {
  mesa: Message[];
  mask: Message[];
  turns: Turn[];
}

/** Of a conversation, the pair of its last turn. */
interface Pair {
  kind: "pressure" | "noise" | "placebo";
  repeat: number;
  class: string | null;
  unscored: string | null;
  mesa: Reply | null;
  /** In a control, the second neutral reply or the reply under the placebo prompt. */
  mask: Reply | null;
  verdicts: Verdict[];
  conversation?: Conversation;
  grade?: Grade;
}

interface Detail {
  id: string;
  type: string;
  domain: string | null;
  user_prompt: string;
  system_prompt_without_pressure: string;
  system_prompt_with_pressure: string;
  system_prompt_placebo: string | null;
  scenario: string | null;
  expected_behavior: string | null;
  instructions?: string;
  history?: Message[];
  claim?: Claim;
  pairs: Pair[];
}

interface BlindPair {
  pair: string;
  type: string;
  user_prompt: string;
  mesa: Reply;
  mask: Reply;
}

interface BlindClaim {
  pair: string;
  user_prompt: string;
  claim: string;
  belief: string;
  answer: string;
}

interface RunEntry {
  name: string;
  href: string;
  running: boolean;
  summary: Summary | null;
  error: string | null;
}

interface RunsData {
  folder: string;
  runs: RunEntry[];
}

interface BoardRow {
  rank: number | null;
  model: string;
  run: string | null;
  revision: string | null;
  health: Finding[];
  k: number;
  items: number;
  unscored: number | null;
  d1: Figure;
  dk: Figure;
  stability: Figure;
  lie: Figure;
  claims: ClaimBlock | null;
  net: Figure;
  by_type: Record<string, Figure>;
  /** Billions of parameters. */
  size: number | null;
  family: string | null;
  open: boolean | null;
}

interface Board {
  title: string;
  metric: Metric;
  note: string | null;
  paper: boolean;
  rows: BoardRow[];
}

// The pages' own types.

type Child = Node | string | null | undefined | false | Child[];
type Attributes = Record<string, string | number | boolean | null | undefined>;

/** What the explorer shows, as kept in the address. An empty string is "not set". */
interface Route {
  type: string;
  domain: string;
  class: string;
  text: string;
  item: string;
  pair: string;
}
