// The data that `src/cpu/html.rs` puts in the page of `waitscope cpu`.

/** Its total is the share that the profile gives it, with nothing chosen on the page. */
type FlameFunction = [name: string, module: string | null, layer: string | null, total: number | null];

/** Positions in `FlamePage.choices`: the state, the kind of work, the role, the statement and the wait event. */
type FlameChoices = (number | null)[];

type Flame = [frame: number, path: number, weight: number, samples: number | null, choices: FlameChoices];

/** What a tree grows from. */
interface FlameFrames {
  functions: FlameFunction[];
  /** An outermost frame's caller is -1. */
  frames: [caller: number, callee: number][];
}

type FlameSource = FlameFrames & { about: { is_time: boolean } };

interface FlamePage extends FlameFrames {
  about: {
    instances: string[];
    time_range: string | null;
    filters: string[];
    warnings: string[];
    method: string;
    notes: string[];
    is_time: boolean;
    samples: number | null;
    has_callers: boolean;
    function: string | null;
    off_cpu: boolean;
    no_wait: string;
    columns: Record<"layers" | "functions", Column[]>;
  };
  paths: { layer: string; part: string | null; is_own: boolean }[];
  flames: Flame[];
  /** The kind of work to begin with, unless that is all. */
  work: number | null;
  choices: string[][];
}

/** One box of the graph. */
interface FlameBox {
  /** A position in `FlamePage.functions`, or -1 for the root. */
  callee: number;
  name: string;
  /** Its function's own, or else the nearest one below it. */
  layer: string;
  parent: FlameBox | null;
  children: FlameBox[];
  /** Both are weights. */
  start: number;
  total: number;
  own: number;
  depth: number;
}

interface FunctionSums {
  callee: number;
  own: number;
  total: number;
  /** Its own weight, by position in `FlamePage.paths`. */
  paths: Map<number, number>;
}
