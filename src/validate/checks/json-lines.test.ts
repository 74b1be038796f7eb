import { expect, test } from 'vitest';
import { jsonLocator } from './json-lines.ts';

const TEXT = ['[{"a": "\\":[", "b":', '  [1,', '   null, {}],\r', ' "\\u0063"', '  : {"d": 1}},', ' {"a": 1}]'].join(
  '\n',
);

test.each([
  ['a key, not its value', [0, 'b'], 1],
  ['an item', [0, 'b', 1], 3],
  ['a key with an escape, apart from its colon', [0, 'c'], 4],
  ['a key within that one', [0, 'c', 'd'], 5],
  ['a later item', [1, 'a'], 6],
  ['the last step that exists', [0, 'b', 2, 'x', 'y'], 3],
])('finds the line of %s', (_title, path, line) => {
  expect(jsonLocator(TEXT)(path)).toBe(line);
});
