// What users may rely on: exports, operator.ts fields, commands, flags and JSON output. It may grow and never shrink.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { packageRoot } from '../../src/base/package.ts';
import { opwright, scratch } from '../support/cli.ts';
import { commands } from '../support/command-tree.ts';
import { plainBundle } from '../support/plain-bundle.ts';
import { publicTypes } from '../support/public-types.ts';
import { storedPath } from '../support/stored.ts';

const SNAPSHOT = join(packageRoot(), 'test/fixtures/surface.txt');

function commandLines() {
  return [...commands].flatMap(([path, command]) => {
    const usages = (name: string, choices: string[] = []) =>
      [name, ...choices.map((choice) => `${name} ${choice}`)].map((usage) => `${path} ${usage}`);
    return [
      path,
      ...command.aliases().map((alias) => path.replace(/\S+$/, alias)),
      ...command.registeredArguments.flatMap(({ argChoices }, index) => usages(`<${index + 1}>`, argChoices)),
      ...command.options.flatMap(({ short, long, argChoices }) =>
        [short, long].filter(Boolean).flatMap((name) => usages(name, argChoices)),
      ),
    ];
  });
}

function shapeOf(value: unknown, path: string): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => shapeOf(item, `${path}[]`));
  if (typeof value !== 'object' || value === null) return [`${path} is a ${typeof value}`];
  return Object.entries(value).flatMap(([key, item]) => shapeOf(item, `${path}.${key}`));
}

/** `olm status` prints a ClusterFacts, which is among the types. */
async function jsonLines() {
  const project = storedPath('0.1.0', 'project');
  const faulty = scratch(plainBundle('1.0.0', { spec: { installModes: [], minKubeVersion: '' } }));
  const outputs = [
    ['validate --output json .', faulty],
    ['validate --output json-alpha1 .', faulty],
    ['permissions --output json', project],
    ['catalog graph --format json', project],
  ].map(async ([line, cwd]) =>
    shapeOf(JSON.parse((await opwright(line.split(' '), { cwd })).stdout), `JSON of ${line}: `),
  );
  return (await Promise.all(outputs)).flat();
}

test('nothing in test/fixtures/surface.txt has disappeared', async () => {
  const promised = new Set(readFileSync(SNAPSHOT, 'utf8').split(/\r?\n/).filter(Boolean));
  const rest = [...commandLines(), ...(await jsonLines())];
  const present = new Set([...publicTypes((line) => promised.has(line)), ...rest]);
  expect([...promised].filter((line) => !present.has(line))).toEqual([]);

  // An update only adds. To withdraw a promise, delete its line.
  if (process.env.OPWRIGHT_UPDATE_SURFACE) {
    writeFileSync(SNAPSHOT, `${[...new Set([...publicTypes(() => true), ...rest])].sort().join('\n')}\n`);
  }
});
