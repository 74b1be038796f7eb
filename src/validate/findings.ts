export interface Finding {
  rule: string;
  severity: 'error' | 'warning';
  message: string;
  fix: string;
  file: string;
  line: number;
  /** The text of that line. */
  excerpt?: string;
}

/** The verdict on one bundle or catalog. */
export interface Result {
  path: string;
  passed: boolean;
  findings: Finding[];
}
