import { chmodSync, lstatSync, readdirSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../../test/support/cli.ts';
import { decodeText, formatBytes, readText, replaceFolder, writeFileAtomic } from './files.ts';

test.each([
  { encoding: 'UTF-8', bytes: Buffer.from('größe') },
  { encoding: 'UTF-8 with a mark', bytes: Buffer.from('\uFEFFgröße') },
  { encoding: 'UTF-16LE', bytes: Buffer.from('\uFEFFgröße', 'utf16le') },
  { encoding: 'UTF-16BE', bytes: Buffer.from('\uFEFFgröße', 'utf16le').swap16() },
])('reads $encoding', ({ bytes }) => {
  expect(decodeText(bytes, 'file')).toBe('größe');
});

test.each([
  { path: 'none', code: 'file/missing' },
  { path: '.', code: 'file/not-a-file' },
  { path: 'large', code: 'file/too-large' },
  { path: 'latin', code: 'file/not-text' },
])('reading "$path" is $code', ({ path, code }) => {
  const folder = scratch({ large: 'x'.repeat(11), latin: Buffer.from('größe', 'latin1') });
  expect(() => readText(join(folder, path), 10)).toThrow(expect.objectContaining({ code }));
});

test('a file that is written again keeps its mode, and a link to it stays a link', () => {
  const folder = scratch({ file: 'old' });
  const [file, link] = [join(folder, 'file'), join(folder, 'link')];
  chmodSync(file, 0o700);
  symlinkSync('file', link);
  writeFileAtomic(link, 'new');
  expect([readText(file), statSync(file).mode & 0o777, lstatSync(link).isSymbolicLink()]).toEqual(['new', 0o700, true]);
});

test('a write that fails leaves what was there, and no draft', () => {
  const folder = scratch({ 'out/kept': 'old' });
  const impossible = new Map([
    ['a', ''],
    ['a/b', ''],
  ]);
  expect(() => replaceFolder(join(folder, 'out'), impossible)).toThrow(/^Cannot write/);
  expect(() => writeFileAtomic(join(folder, 'out'), '')).toThrow(/^Cannot write/);
  expect(readdirSync(folder, { recursive: true })).toEqual(['out', 'out/kept']);
});

test('a replaced folder holds exactly the new files', () => {
  const folder = scratch({ 'out/stale': '' });
  replaceFolder(join(folder, 'out'), new Map([['a/b', 'new']]));
  expect(readdirSync(folder, { recursive: true })).toEqual(['out', 'out/a', 'out/a/b']);
});

test('sizes are told in binary units', () => {
  expect([0, 1023, 1536, 1024 ** 2, 2 * 1024 ** 4].map(formatBytes)).toEqual([
    '0 B',
    '1023 B',
    '1.5 KiB',
    '1 MiB',
    '2048 GiB',
  ]);
});
