// The data that `src/diff/html.rs` puts in the page of `waitscope diff`.

interface DiffTree extends FlameFrames {
  title: string;
  /** The time that ends at a frame. */
  branches: [frame: number, a: number, b: number][];
}

interface DiffPage {
  /** The lines that describe A, and B. */
  sides: string[][];
  verdict: string;
  summary: string[];
  check: string | null;
  warnings: string[];
  notes: string[];
  measure: string;
  /** Otherwise weights are shares. */
  is_time: boolean;
  graphs: DiffTree[];
  sheets: Sheet[];
}
