import type { Bundle } from '../bundle/bundle.ts';
import type { Result } from './findings.ts';

export interface ValidateOptions {
  /** The release that this one upgrades. */
  against?: Bundle;
  target?: 'olm-v0' | 'olm-v1';
  /** Whether warnings fail too. */
  strict?: boolean;
  /** Optional suites of rules, such as `operatorhub`. */
  optional?: readonly string[];
  /** Ids of rules to switch off. */
  disable?: readonly string[];
}

export async function validateBundle(bundle: Bundle, _options: ValidateOptions = {}): Promise<Result> {
  return { path: bundle.path, passed: true, findings: [] };
}
