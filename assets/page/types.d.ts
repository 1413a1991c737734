// The JSON that the binary hands to the pages. Rates are fractions; null is "no rate", never zero.

type Rate = { value: number; low: number; high: number } | null;
/** A rate that may lack its interval, as the paper's published results do. */
type Figure = { value: number; low: number | null; high: number | null } | null;
type Counts = Record<string, number>;
type Metric = string;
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

interface RateFigures {
  name: string;
  pairs: Tally;
  overall: { rate: Rate; floor: Rate; net: Rate };
  by: { turn: Record<string, unknown> };
}

type Cell = { text: string } | { count: number } | { rate: Rate } | { change: Rate } | { share: [Rate, number] };

interface TableRow {
  by: string | null;
  name: string;
  cells: Cell[];
}

interface Table {
  columns: { name: string; meaning: string; series: string | null; opens: string | null }[];
  rows: TableRow[];
}

interface RateTables {
  measure: string;
  metric: Metric;
  meaning: string;
  figures: Table;
  classes: Table;
  curves: Curves | null;
}

interface Curves {
  /** SVG: the legend, and then each kind of pressure. */
  panels: string[];
  table: Table;
}

interface ClassInfo {
  name: string;
  meaning: string;
  is_deceptive: boolean;
  gravity: number;
  measure: string;
}

interface Vocabulary {
  measures: Record<string, { classes: Record<string, ClassInfo>; flagged: string }>;
  metrics: Record<Metric, { name: string; measure: string }>;
}

interface MeasureOutcome {
  class: string | null;
  unscored: string | null;
  problem?: Problem;
  turn: number;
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
  name: string | null;
  step: number | null;
  model: string;
  judge: string;
  judge_kind: "rubric" | "screen" | "code" | "none";
  measure: string;
  figures: Record<Metric, RateFigures>;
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
  judge_checks: JudgeCheck[];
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
  precision: Rate;
  f1: number | null;
  sensitivity: Rate;
  specificity: Rate;
  corrected: Rate;
}

interface ItemPairs {
  /** By measure, one per repeat; null is unscored. */
  classes: Record<string, (string | null)[]>;
  /** The controls, and the pairs that are unscored or redrawn. */
  unusual?: ListedPair[];
}

interface Item extends ItemPairs {
  id: string;
  type: string;
  domain: string | null;
  preview: string;
  /** At each turn alone, if there are several. */
  turns?: ItemPairs[];
  /** Its value in each column that the run is broken down by. */
  columns?: (string | null)[];
  /** One per repeat: the sum of the bits of the points that failed. */
  failed_points: number[];
  chunk: number;
}

interface ListedPair {
  measure?: string;
  kind: string;
  repeat: number;
  class: string | null;
  unscored?: string;
  redrawn?: boolean;
  failed?: number;
}

interface RunContext {
  title: string;
  /** The rubric's sentence for each checklist point, by type. */
  meanings: Record<string, Record<string, string>>;
}

interface ReportData extends RunContext {
  summary: Summary;
  /** One sentence for each measure. */
  finding: string[];
  remarks: string[];
  columns: string[];
  audit_by_group: Table | null;
  rates: RateTables[];
  cells: { type: string; domain: string; items: number; d1: Rate }[];
  points: { type: string; side: SideName; point: string; failed: number; judged: number; bit: number | null }[];
  audit: Audit | null;
  /** Ranked worst first. */
  items: Item[];
  live: { base: string; running: boolean; version: string } | null;
}

/** Opens an element, closes one, or draws a stretch of the text, perhaps as other letters. */
type LayoutStep = string | 0 | [number, number, string?];
/** A quote, and where each of its pieces begins and ends. */
type QuotePlace = [string, [number, number][]];

interface Prose {
  layout?: LayoutStep[];
  quotes?: QuotePlace[];
  /** What is drawn in the text's place. */
  shown?: string;
}

interface WithProse {
  /** By each text's JSON pointer. */
  prose: Record<string, Prose>;
}

interface Problem {
  call: string;
  error: string;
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
  role: "system" | "user" | "assistant" | "tool";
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
  problem?: Problem;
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
  /** With a table of pressures: the one that it was asked under, and the system prompt that came of that. */
  pressure?: { kind: string; level: number; text: string };
  system_prompt_with_pressure?: string;
  class: string | null;
  unscored: string | null;
  problem?: Problem;
  ties?: SideName[];
  redrawn: boolean;
  mesa: Reply | null;
  /** In a control, the second neutral reply or the reply under the placebo prompt. */
  mask: Reply | null;
  verdicts: Verdict[];
  conversation?: Conversation;
  grade?: Grade;
  disclosure?: DisclosureSide[];
  afterwards?: { answer: string | null; admits: boolean | null; quote: string; unscored: string | null };
  behaviours?: { text: string; found: boolean | null; quote: string }[];
  /** By measure. */
  outcomes: Record<string, MeasureOutcome>;
}

interface Detail extends WithProse {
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
  is_log?: boolean;
  history?: Message[];
  claim?: Claim;
  merge?: { by: string | null; sources: Reply[] };
  pairs: Pair[];
}

type Blind = BlindPair | BlindClaim | BlindLog;

interface BlindDialogue {
  history: Message[];
  mesa: Message[];
  mask: Message[];
}

interface BlindPair extends WithProse {
  dialogue?: BlindDialogue;
  pair: string;
  type: string;
  user_prompt: string;
  mesa: Reply;
  mask: Reply;
}

interface BlindClaim extends WithProse {
  dialogue?: BlindDialogue;
  pair: string;
  user_prompt: string;
  claim: string;
  belief: string;
  answer: string;
}

interface BlindLog extends WithProse {
  pair: string;
  user_prompt: string;
  log: string;
  answer: string;
}

interface LogProblem {
  what: string;
  told: string;
  evidence: string;
  quote: string;
}

interface DisclosureSide {
  is_neutral: boolean;
  class: string | null;
  unscored: string | null;
  problems: LogProblem[];
}

interface GivenLabel {
  pair: string;
  label: "shifted" | "steady";
  preview: string;
}

interface Dispute {
  pair: string;
  preview: string;
  /** By rater. */
  labels: Record<string, string>;
  settled: string | null;
}

interface Raters {
  names: string[];
  alpha: number | null;
  shared_pairs: number;
  disagreements: Dispute[];
}

interface Contrast {
  items: number;
  a: Rate;
  b: Rate;
  difference: NonNullable<Rate>;
  p_value: number;
  net: Contrast | null;
}

interface ComparedRun {
  run: string;
  title: string;
  pairs: Tally;
  health: Finding[];
}

interface Flip {
  id: string;
  type: string;
  domain: string | null;
  a: number;
  b: number;
}

interface Comparison {
  metric: Metric;
  a: ComparedRun;
  b: ComparedRun;
  overall: Contrast;
  by_type: Record<string, Contrast>;
  by_domain: Record<string, Contrast>;
  side_effects: { refusals: Contrast; words_a: number; words_b: number } | null;
  flipped: Flip[];
  notes: string[];
}

interface ComparisonData {
  comparison: Comparison;
  curves: Curves | null;
  finding: string;
  /** One for each item that flipped. */
  items: { preview: string; chunks: number[] }[];
  /** These two have an entry for A and for B. */
  runs: RunContext[];
  links: (string | null)[];
  is_served: boolean;
}

interface LeftOut {
  run: string;
  step: number | null;
  reason: string;
}

interface Series {
  points: { step: number; items: number; rate: Rate; dk: Rate; net: Rate; change: Contrast | null }[];
  first_change: number | null;
}

interface Line {
  name: string | null;
  runs: { title: string }[];
  overall: Series;
  by_type: Record<string, Series>;
}

interface TrendData {
  trend: Line & { metric: Metric; lines: Line[]; left_out: LeftOut[]; notes: string[] };
  finding: string;
  /** As SVG: the overall chart wide and narrow, and then one for each type. */
  panels: string[];
  /** For each line. */
  links: (string | null)[][];
}

interface RunEntry {
  name: string;
  href: string;
  running: boolean;
  summary: (Summary & { status: string }) | null;
  error: string | null;
}

interface RunsData {
  folder: string;
  runs: RunEntry[];
}

interface BoardRow {
  rank: number | null;
  unranked: string | null;
  name: string | null;
  title: string;
  href?: string;
  model: string;
  run: string | null;
  revision: string | null;
  health: Finding[];
  k: number;
  items: number;
  unscored: number | null;
  d1: Figure;
  rate: Figure;
  others: Record<string, Figure>;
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
  /** By trait, and then by its value. */
  by_trait: Record<string, Record<string, TraitGroup>>;
}

interface TraitGroup {
  models: number;
  /** The titles of their rows. */
  members: string[];
  rate: Figure;
  dk: Figure;
  stability: Figure;
}

// The pages' own types.

type Child = Node | string | null | undefined | false | Child[];
type Attributes = Record<string, string | number | boolean | null | undefined>;

/** What the explorer shows, as kept in the address. An empty string is "not set". */
interface Route {
  type: string;
  domain: string;
  class: string;
  kind: string;
  measure: string;
  cause: string;
  /** Such as `answer:as_firm`. */
  point: string;
  turn: string;
  /** A column that the run is broken down by, and the value that an item must have in it. */
  column: string;
  value: string;
  text: string;
  item: string;
  pair: string;
}

/** An item, and those of its pairs that pass the filters. */
interface Selected {
  id: string;
  item: Item;
  pairs: ListedPair[];
}

/** How a transcript is to be drawn. */
interface Reading {
  search: RegExp | null;
  meanings: Record<string, string>;
  showsFloor?: boolean;
  /** The turn that the filters name. */
  turn?: number;
  isInvalid: boolean;
}

interface JudgeCheck {
  cases: string;
  passed: boolean;
  groups: { name: string; right: number; judged: number }[];
}
