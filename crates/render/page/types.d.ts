// The data that `src/html.rs` puts in the page. Rows, statements and sessions are as in the JSON report.

interface Part {
  name: string;
  seconds: number;
  estimated: boolean;
  parts: Part[];
}

interface RowName {
  name: string;
  class: string;
  kind: string;
}

interface Row extends Part, RowName {
  count: number | null;
}

/** Anything that columns are read from. */
type Item = Record<string, unknown>;

type Statement = {
  id: string;
  text: string;
  example: string | null;
  truncated: boolean;
  placeholder: boolean;
  seconds: number;
  profile: Row[];
  callers: string[];
  children: Nested[];
  /** Its executions within other statements are counted. */
  counts_nested: boolean;
  sheets: Sheet[];
};

interface Sheet {
  title: string;
  columns: Column[];
  items: Item[];
}

interface Finding {
  kind: string;
  text: string;
  evidence: string[];
  statements: { text: string; seconds: number }[];
  saving: string | null;
  next: string;
}

interface Blocked {
  line: string;
  statement: string | null;
  waiters: Blocked[];
}

interface Tree {
  when: string;
  head: Blocked;
  omitted: number;
  command: string | null;
}

type Nested = { id: string; text: string; seconds: number; inclusive_s: number; children: Nested[] };

interface Stretch extends RowName {
  within: string | null;
  offset_s: number;
  length_s: number;
  seconds: number;
  parts: Part[];
}

type SlowCall = {
  text: string | null;
  seconds: number;
  profile: Row[];
  timeline: Stretch[];
  file: string | null;
  line: number | null;
  binds: string[];
};

type Session = {
  process: string;
  leader_pid: number | null;
  application: string | null;
  applications: string[];
  db_time_s: number;
  idle_s: number;
  idle_in_transaction_s: number | null;
  profile: Row[];
  idle: Row[];
};

type Role = { role: string; seconds: number; busy_s: number; busy_profile: Row[] };

interface Column {
  key: string;
  title: string;
  unit: "text" | "figure" | "seconds" | "count" | "bytes" | "share" | "bar";
  help: string;
}

/** Flags: 1 is estimated, 2 is time whose waits were not counted, 4 is an estimated cause. */
type Point = [bucket: number, quantity: number, amount: number, flags?: number, waits?: number];

interface Series {
  points: Point[];
  gap: [first: number, last: number] | null;
}

type Work = "Call" | "Idle" | "IdleInTransaction" | "Background";

interface TimeQuantity {
  work: Work;
  row: RowName;
  path: [name: string, known: boolean][];
  asleep: boolean;
}

/** A count of samples, which divide the time on the CPU. */
interface SampleQuantity {
  layer: [name: string, known: boolean][];
  is_shortage: boolean;
}

interface Edge {
  offset_s: number;
  time: string | null;
  argument: string | null;
}

interface Timeline {
  bucket_s: number;
  covered_s: number[];
  edges: Edge[];
  quantities: (TimeQuantity | SampleQuantity | { metric: string })[];
}

/** Buckets, both ends included. */
interface Span {
  first: number;
  last: number;
}

interface Entry<T> {
  /** Stays the same whatever is selected. */
  key?: number;
  item: T;
  series: Series | null;
}

interface Listing<T> {
  entries: Entry<T>[];
  /** Null when unknown. */
  left_out: number | null;
  total_s: number | null;
}

interface Totals {
  duration_s: number;
  db_time_s: number;
  idle_s: number;
  background_s: number;
  profile: Row[];
  idle: Row[];
}

/** The figures of the whole report, or of a selection. */
interface View {
  whole: Totals;
  statements: Listing<Statement>;
  sessions: Listing<Session>;
  roles: Listing<Role>;
}

interface About {
  instances: string[];
  time_range: string;
  filters: string[];
  warnings: string[];
  notes: string[];
  is_trace: boolean;
  call_tree_title: string;
  cpus: number | null;
  cost: string | null;
  estimate_note: string;
  no_findings: string;
  waits_note: string | null;
  statements_note: string | null;
  columns: Record<
    | "profile"
    | "statements"
    | "statement_facts"
    | "sessions"
    | "session_facts"
    | "roles"
    | "procedures"
    | "calls",
    Column[]
  >;
}

interface Page extends View {
  about: About;
  causes: {
    findings: Finding[];
    hosts: Sheet | null;
    trees: Tree[];
    procedures: Nested[];
    calls: SlowCall[];
    sheets: Sheet[];
  };
  timeline: Timeline | null;
  series: Series | null;
}

/** One line of a table. */
interface TableLine {
  /** Unique among its siblings. */
  key: string;
  item: Item;
  /** Replaces the first column's text. */
  label?: (Node | string)[];
  /** Drawn as a stacked bar under the label. */
  mix?: Row[];
  /** Lines that it opens into, in the same table. */
  children?: TableLine[];
  /** A panel that it opens into. */
  detail?: (path: string) => Node[];
  faint?: boolean;
}

/** One band of the chart. */
interface Layer {
  name: string;
  color: string;
  /** Average active sessions in each bucket. */
  values: number[];
}
