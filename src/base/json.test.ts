import { expect, test } from 'vitest';
import { canonicalJson, dig, mergeDeep } from './json.ts';

test('dig follows own keys only', () => {
  expect([dig({ a: [{ b: 0 }] }, 'a', 0, 'b'), dig({}, 'constructor'), dig({ a: null }, 'a', 'b')]).toEqual([
    0,
    undefined,
    undefined,
  ]);
});

test('canonical JSON does not depend on the order of keys', () => {
  expect(canonicalJson({ b: [{ d: 1, c: 2 }], a: undefined, B: null })).toBe('{"B":null,"b":[{"c":2,"d":1}]}');
});

test.each([
  { below: { a: { b: 1, c: 1 } }, above: { a: { c: 2 } }, merged: '{"a":{"b":1,"c":2}}' },
  { below: { a: [1, 2] }, above: { a: [3] }, merged: '{"a":[3]}' },
  { below: { a: { b: 1 }, c: 1 }, above: { a: null, c: undefined }, merged: '{"a":null,"c":1}' },
  { below: {}, above: JSON.parse('{"__proto__":{"a":1}}'), merged: '{"__proto__":{"a":1}}' },
])('merging gives $merged and leaves its inputs alone', ({ below, above, merged }) => {
  const before = JSON.stringify([below, above]);
  expect(JSON.stringify(mergeDeep(below, undefined, above))).toBe(merged);
  expect(JSON.stringify([below, above])).toBe(before);
});
