import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { scratch, writeFiles } from '../../test/support/cli.ts';
import { silent } from '../base/progress.ts';
import { stamped } from '../generate/stamp.ts';
import { compareGenerated, writeGenerated } from './generated.ts';

const files = (...names) => stamped(names.map((name) => [`manifests/${name}.yaml`, `name: ${name}\n`]));
const generated = (others = {}) => scratch({ ...Object.fromEntries(files('a', 'b')), ...others });

test('adds and removes its own files, and leaves those beside them', () => {
  const folder = generated({ 'README.md': 'mine' });
  const changes = writeGenerated(folder, files('a', 'c'), silent);
  expect(changes.map(({ change, path }) => `${change} ${path}`)).toEqual([
    'removed manifests/b.yaml',
    'added manifests/c.yaml',
  ]);
  expect(readdirSync(folder, { recursive: true, encoding: 'utf8' }).sort()).toEqual([
    'README.md',
    'manifests',
    'manifests/a.yaml',
    'manifests/c.yaml',
  ]);
});

test.each([
  {
    name: 'a file among ours',
    folder: () => generated({ 'manifests/mine.yaml': 'mine' }),
    path: 'manifests/mine.yaml',
  },
  {
    name: "another tool's file under one of our names",
    folder: () => scratch({ 'manifests/a.yaml': 'mine' }),
    path: 'manifests/a.yaml',
  },
])('refuses $name, and writes nothing', ({ folder: make, path }) => {
  const folder = make();
  expect(() => writeGenerated(folder, files('a', 'c'), silent)).toThrow(`did not generate: ${path}`);
  expect(readFileSync(join(folder, path), 'utf8')).toBe('mine');
  expect(readdirSync(join(folder, 'manifests'))).not.toContain('c.yaml');
});

test.each([
  { name: 'under its stamp', edit: (text) => `${text}mine: true\n` },
  { name: 'that lost the stamp', edit: () => 'mine: true\n' },
])('keeps a copy of an edit $name, and says where', ({ edit }) => {
  vi.stubEnv('OPWRIGHT_CACHE', scratch());
  onTestFinished(() => void vi.unstubAllEnvs());
  const edited = edit(files('a').get('manifests/a.yaml'));
  const folder = generated({ 'manifests/a.yaml': edited });
  const warn = vi.fn();
  writeGenerated(folder, files('a', 'b'), { ...silent, warn });
  expect(readFileSync(/A copy is at (.*)\.$/.exec(warn.mock.calls[0][0])[1], 'utf8')).toBe(edited);
  expect(compareGenerated(folder, files('a', 'b'))).toEqual([]);
});

test("git's CRLF is no change", () => {
  const folder = generated();
  writeFiles(folder, { 'manifests/a.yaml': files('a').get('manifests/a.yaml').replaceAll('\n', '\r\n') });
  expect(compareGenerated(folder, files('a', 'b'))).toEqual([]);
});
