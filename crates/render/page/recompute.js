// The report's figures for a run of buckets, by the rules of the analysis crate. Sums are in whole
// nanoseconds, so they equal those of `--from` and `--to`.

/** @typedef {{ quantity: TimeQuantity, nanos: number, flags: number, waits: number | null }} Cell */
/** @typedef {{ cells: Cell[], counters: Record<string, number> }} Sums */

const ESTIMATED = 1;
const UNCOUNTED = 2;
const CAUSE_ESTIMATED = 4;

/**
 * @param {Timeline} timeline
 * @param {Series} series
 * @param {Span} span
 * @returns {Sums}
 */
function sumSeries(timeline, series, span) {
  /** @type {Map<number, Cell>} */
  const cells = new Map();
  /** @type {Record<string, number>} */
  const counters = {};
  /** @type {Map<number, [SampleQuantity, number]>} */
  const samples = new Map();
  for (const [bucket, index, amount, flags = 0, waits] of series.points) {
    if (bucket < span.first || bucket > span.last) continue;
    const quantity = timeline.quantities[index];
    if ("metric" in quantity) {
      counters[quantity.metric] = (counters[quantity.metric] ?? 0) + amount;
      continue;
    }
    if ("layer" in quantity) {
      samples.set(index, [quantity, (samples.get(index)?.[1] ?? 0) + amount]);
      continue;
    }
    const cell = cells.get(index) ?? { quantity, nanos: 0, flags: 0, waits: null };
    cell.nanos += amount;
    cell.flags |= flags;
    if (waits !== undefined) cell.waits = (cell.waits ?? 0) + waits;
    cells.set(index, cell);
  }
  const inOrder = [...samples].sort((a, b) => a[0] - b[0]).map(([, sum]) => sum);
  return { cells: divideByLayer([...cells.values()], inOrder), counters };
}

/**
 * @param {Cell[]} cells
 * @param {[SampleQuantity, number][]} samples
 * @returns {Cell[]}
 */
function divideByLayer(cells, samples) {
  const running = during(cells, "Call").filter(
    ({ quantity }) => quantity.row.kind === "cpu" && quantity.path[0][1],
  );
  const own = running.find((cell) => !cell.quantity.path[1][1]);
  if (!own) return cells;
  const [nanos, count] = [sumOf(running.map((cell) => cell.nanos)), sumOf(samples.map((it) => it[1]))];
  const weights = samples.map(([quantity, amount]) =>
    Math.max((amount / count) * nanos - (quantity.is_shortage ? nanos - own.nanos : 0), 0),
  );
  const all = sumOf(weights);
  if (!(all > 0)) return cells;
  let [reached, given] = [0, 0];
  const shares = samples.map(([{ layer }], at) => {
    const start = given;
    reached += weights[at];
    given = reached < all ? Math.trunc(own.nanos * (reached / all)) : own.nanos;
    const quantity = { ...own.quantity, path: [own.quantity.path[0], ...layer] };
    return {
      quantity,
      nanos: given - start,
      flags: own.flags | CAUSE_ESTIMATED,
      waits: at ? null : own.waits,
    };
  });
  return [...cells.filter((cell) => cell !== own), ...shares];
}

/**
 * @param {Cell[]} cells
 * @param {Work[]} works
 */
function during(cells, ...works) {
  return cells.filter((cell) => works.includes(cell.quantity.work));
}

/** @param {Cell[]} cells */
function secondsOf(cells) {
  return sumOf(cells.map((cell) => cell.nanos)) / 1e9;
}

/**
 * @template {Part} T
 * @param {Cell[]} cells
 * @param {(quantity: TimeQuantity) => string} keyOf
 * @param {(group: Cell[]) => T} build
 */
function splitBy(cells, keyOf, build) {
  /** @type {Map<string, Cell[]>} */
  const groups = new Map();
  for (const cell of cells)
    groups.set(keyOf(cell.quantity), [...(groups.get(keyOf(cell.quantity)) ?? []), cell]);
  return [...groups.values()].map(build).sort((a, b) => b.seconds - a.seconds || (a.name < b.name ? -1 : 1));
}

/**
 * @param {Cell[]} cells
 * @param {number} depth how many steps of their paths the cells share
 * @returns {Omit<Part, "name">}
 */
function figuresOf(cells, depth) {
  const spent = cells.filter((cell) => cell.nanos !== 0);
  const parts = spent.some((cell) => cell.quantity.path[depth]?.[1])
    ? splitBy(
        spent,
        (quantity) => quantity.path[depth][0],
        (group) => ({ name: group[0].quantity.path[depth][0], ...figuresOf(group, depth + 1) }),
      )
    : [];
  const doubts = depth > 1 ? ESTIMATED | CAUSE_ESTIMATED : ESTIMATED;
  return { seconds: secondsOf(cells), estimated: cells.some((cell) => cell.flags & doubts), parts };
}

/**
 * @param {Cell[]} cells
 * @returns {Row[]}
 */
function rowsOf(cells) {
  const rows = splitBy(
    cells,
    (quantity) => rowKey(quantity.row),
    (group) => {
      const counted =
        group.some((cell) => cell.waits !== null) && !group.some((cell) => cell.flags & UNCOUNTED);
      const count = counted ? sumOf(group.map((cell) => cell.waits ?? 0)) : null;
      return { ...group[0].quantity.row, ...figuresOf(group, 0), count };
    },
  );
  return rows.filter((row) => row.seconds !== 0 || row.count || row.parts.length);
}

/**
 * @param {Sums} sums
 * @param {Statement} statement
 */
function statementFigures({ cells, counters }, { callers, children, counts_nested: countsNested }) {
  const begun = (counters.Executions ?? 0) + (counters.Unfinished ?? 0);
  if (!cells.length && !begun) return null;
  return {
    seconds: secondsOf(cells),
    profile: rowsOf(cells),
    executions: counters.Executions ?? null,
    unfinished: counters.Unfinished ?? 0,
    hidden_executions: counters.HiddenExecutions ?? 0,
    per_execution_s:
      children.length || (callers.length && !countsNested) ? null : shareOf(secondsOf(cells), begun),
    buffers_hit: counters.BuffersHit ?? null,
    buffers_read: counters.BuffersRead ?? null,
    temp_bytes: counters.TempBytes ?? null,
    wal_bytes: counters.WalBytes ?? null,
    hard_parses: counters.HardParses ?? null,
    latency: null,
    per_block_s: null,
    idle_s: null,
    sheets: [],
  };
}

/** @param {Sums} sums */
function foregroundFigures({ cells, counters }) {
  const idle = during(cells, "Idle", "IdleInTransaction");
  return {
    db_time_s: secondsOf(during(cells, "Call")),
    idle_s: secondsOf(idle),
    idle_in_transaction_s: secondsOf(during(cells, "IdleInTransaction")),
    executions: counters.Executions ?? null,
    profile: rowsOf(during(cells, "Call")),
    idle: rowsOf(idle),
  };
}

/**
 * @param {Sums} sums
 * @param {Session} session
 */
function sessionFigures(sums, { application, applications, idle_in_transaction_s: inTransaction }) {
  if (!sums.cells.length) return null;
  // The timeline does not say which name was in use when.
  return {
    ...foregroundFigures(sums),
    ...(inTransaction === null && { idle_in_transaction_s: null }),
    application: applications.length > 1 ? `(one of ${applications.length})` : application,
  };
}

/** @param {Sums} sums */
function roleFigures({ cells }) {
  const background = during(cells, "Background");
  const busy = background.filter((cell) => !cell.quantity.asleep);
  return {
    seconds: secondsOf(background),
    busy_s: secondsOf(busy),
    busy_profile: rowsOf(busy),
    processes: null,
  };
}

/**
 * @param {Page} page
 * @param {Timeline} timeline
 * @param {Series} instance
 * @param {Span} span
 * @returns {View}
 */
function recompute(page, timeline, instance, span) {
  /**
   * Leaves out an entry whose sums are not all known; its time then shows as the rest.
   * @template T
   * @param {Listing<T>} listing
   * @param {(sums: Sums, item: T) => Partial<T> | null} figures
   * @param {(item: T) => number} weigh
   * @param {number | null} total
   * @returns {Listing<T>}
   */
  function relist(listing, figures, weigh, total) {
    const entries = listing.entries.flatMap(({ key, item, series }) => {
      if (!series || (series.gap && series.gap[0] <= span.last && series.gap[1] >= span.first)) return [];
      const changed = figures(sumSeries(timeline, series, span), item);
      return changed ? [{ key, item: { ...item, ...changed }, series }] : [];
    });
    return { entries: entries.sort((a, b) => weigh(b.item) - weigh(a.item)), left_out: null, total_s: total };
  }

  const sums = sumSeries(timeline, instance, span);
  const foreground = foregroundFigures(sums);
  const background = roleFigures(sums);
  const duration = sumOf(timeline.covered_s.slice(span.first, span.last + 1));
  return {
    whole: { ...foreground, duration_s: duration, background_s: background.seconds },
    statements: relist(
      page.statements,
      statementFigures,
      (it) => it.seconds,
      page.about.statements_note ? null : foreground.db_time_s,
    ),
    sessions: relist(page.sessions, sessionFigures, (it) => it.db_time_s, foreground.db_time_s),
    roles: relist(
      page.roles,
      (it) => (it.cells.length ? roleFigures(it) : null),
      (it) => it.busy_s,
      background.busy_s,
    ),
  };
}
