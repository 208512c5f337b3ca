// The figures of a run, read from the reports in its record. Each is undefined until it has been measured.

/** The latest timed report of `kgen-run`. */
export const getTimed = (run) => (run.tuned?.time ? run.tuned : run.heuristic);

export const isSourceRun = (run) => !run.request.definition;

export const getSeconds = (run) => (isSourceRun(run) ? run.tuning?.seconds : getTimed(run)?.time?.seconds.median);

/** What the kernel is compared with, the main one first. Each speedup is from times that were taken in turns. */
export function getBaselines(run) {
  const { naive, ...libraries } = getTimed(run)?.time?.baselines ?? {};
  const convert = (name, { seconds, speedup, note }) => ({ name, seconds: seconds?.median, speedup, note });
  const others = Object.entries(libraries).map((entry) => convert(...entry));
  const timed = others.filter(({ seconds }) => seconds);
  const naiveName = run.request.device === "gpu" ? "a naive kernel" : "plain loops";
  if (!run.request.cuda) return naive ? [convert(naiveName, naive), ...timed] : [];
  if (!run.tuning) return [];
  const { original_seconds: seconds, speedup, original: note } = run.tuning;
  return [{ name: "your kernel", seconds, speedup, note }, ...timed];
}

const UNITS = { n: 1e-9, u: 1e-6, m: 1e-3, "": 1 };

/** The timed trials in order. Until the tuner reports, they come from its lines of progress. */
export function getTrials(run) {
  if (run.tuning) return run.tuning.trials.filter((trial) => trial.outcome === "measured");
  return run.log.flatMap((line) => {
    const [, description, number, unit] = line.match(/^ +(?:\d+\/\d+ )?(.+?): ([\d.]+) ([num]?)s(?:[,;]|$)/) ?? [];
    return description ? [{ description, seconds: number * UNITS[unit] }] : [];
  });
}
