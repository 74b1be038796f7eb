import { isAbsolute, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import { packageVersion } from '../base/package.ts';
import type { Finding, Result } from './findings.ts';
import { RULES } from './rules.ts';

/** A report in three parts, so that results are written as they come and none is kept. */
export interface Format {
  start(): string;
  add(result: Result): string;
  end(passed: boolean): string;
}

/** One JSON document that holds a list with an item on each line. */
function jsonList(
  start: () => string,
  itemsOf: (result: Result) => unknown[],
  end: (passed: boolean) => string,
): Format {
  let count = 0;
  return {
    start,
    add: (result) =>
      itemsOf(result)
        .map((item) => `${count++ > 0 ? ',' : ''}\n${JSON.stringify(item)}`)
        .join(''),
    end: (passed) => `\n${end(passed)}\n`,
  };
}

const json = () =>
  jsonList(
    () => '{"results":[',
    ({ path, passed, findings }) => [
      {
        path,
        passed,
        findings: findings.map(({ rule, severity, message, fix, file, line }) => ({
          rule,
          severity,
          message,
          fix,
          file,
          line,
        })),
      },
    ],
    () => ']}',
  );

const operatorSdkJson = () =>
  jsonList(
    () => '{"outputs":[',
    ({ findings }) =>
      findings.map(({ severity, file, line, message }) => ({ type: severity, message: `${file}:${line}: ${message}` })),
    (passed) => `],"passed":${passed}}`,
  );

function sarif(): Format {
  const rules = Object.entries(RULES).map(([id, { severity, finds, fix }]) => ({
    id,
    shortDescription: { text: finds },
    help: { text: fix },
    defaultConfiguration: { level: severity },
  }));
  const tool = JSON.stringify({ driver: { name: 'Opwright', version: packageVersion(), rules } });
  const start = `{"$schema":"https://json.schemastore.org/sarif-2.1.0.json","version":"2.1.0","runs":[{"tool":${tool},"results":[`;
  return jsonList(
    () => start,
    ({ findings }) => findings.map(sarifResult),
    () => ']}]}',
  );
}

function sarifResult({ rule, severity, message, fix, file, line, excerpt }: Finding) {
  const uri = isAbsolute(file) ? pathToFileURL(file).href : file.split(sep).map(encodeURIComponent).join('/');
  const region = { startLine: line, ...(excerpt && { snippet: { text: excerpt } }) };
  return {
    ruleId: rule,
    level: severity,
    message: { text: `${message} ${fix}` },
    locations: [{ physicalLocation: { artifactLocation: { uri }, region } }],
  };
}

export const MACHINE_FORMATS = { json, sarif, 'json-alpha1': operatorSdkJson };
