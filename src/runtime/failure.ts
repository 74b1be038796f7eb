/** Ends a pass. `reason` and `message` become the resource's `Ready` condition, so neither may hold a secret. */
export class Failure extends Error {
  readonly reason: string;
  /** Retrying cannot help until the resource changes. */
  readonly final: boolean;

  constructor(reason: string, message: string, options: { final?: boolean } = {}) {
    super(message);
    this.reason = reason;
    this.final = options.final ?? false;
  }
}

const [FIRST_RETRY_MS, LAST_RETRY_MS] = [1000, 600_000];
/** Even a final failure may be mended behind our back, as by deleting the object in the way. */
const FINAL_RETRY_MS = 3_600_000;

/** The wait after this many failures in a row, with jitter so that resources that failed together spread out. */
export function retryDelay(failures: number, final = false): number {
  const ms = final ? FINAL_RETRY_MS : Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), LAST_RETRY_MS);
  return ms * (1 + Math.random() / 5);
}
