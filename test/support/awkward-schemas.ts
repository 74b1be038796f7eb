import * as z from 'zod';

const free = { 'x-kubernetes-preserve-unknown-fields': true };
const [text, whole] = [{ type: 'string' }, { type: 'integer' }];
const named = z.object({ a: z.string().optional() }).meta({ id: 'Named' });
const tree = z.object({
  get children() {
    return z.array(tree).optional();
  },
});
const rules = [{ rule: 'self > 0' }];

/** Fields whose JSON Schema no CRD takes as it is: what each must become, and a value that must survive admission. */
export const AWKWARD_FIELDS = [
  {
    name: 'a number or text',
    field: z.union([z.int(), z.string()]),
    structural: { 'x-kubernetes-int-or-string': true },
    value: '50%',
  },
  {
    name: 'a union of literals',
    field: z.union([z.literal('a'), z.literal('b')]),
    structural: { ...text, enum: ['a', 'b'] },
    value: 'b',
  },
  {
    name: 'a union of unlike types',
    field: z.union([z.boolean(), z.array(z.string())]),
    structural: free,
    value: ['a'],
  },
  {
    name: 'a union with null',
    field: z.union([z.string(), z.null()]),
    structural: { ...text, nullable: true },
    value: null,
  },
  {
    name: 'a nullable enum',
    field: z.enum(['a']).nullable(),
    structural: { ...text, enum: ['a'], nullable: true },
    value: 'a',
  },
  {
    name: 'a discriminated union',
    field: z.discriminatedUnion('type', [
      z.object({ type: z.literal('disk'), size: z.int().default(1) }),
      z.object({ type: z.literal('memory') }),
    ]),
    structural: {
      type: 'object',
      properties: { type: { ...text, enum: ['disk', 'memory'] }, size: whole },
      required: ['type'],
    },
    value: { type: 'memory' },
  },
  {
    name: 'a map',
    field: z.record(z.string(), z.int()),
    structural: { type: 'object', additionalProperties: whole },
    value: { a: 1 },
  },
  {
    name: 'a free map',
    field: z.record(z.string(), z.unknown()),
    structural: { type: 'object', ...free },
    value: { a: { b: 1 } },
  },
  {
    name: 'a loose object',
    field: z.looseObject({ a: z.string() }),
    structural: { type: 'object', properties: { a: text }, required: ['a'], ...free },
    value: { a: 'x', b: [1] },
  },
  { name: 'a strict object', field: z.strictObject({}), structural: { type: 'object' }, value: {} },
  { name: 'any JSON', field: z.json(), structural: { ...free, nullable: true }, value: { a: [1, 'b'] } },
  {
    name: 'a named schema',
    field: named.nullable(),
    structural: { type: 'object', properties: { a: text }, nullable: true },
    value: { a: 'x' },
  },
  {
    name: 'a recursive schema',
    field: tree,
    structural: { type: 'object', properties: { children: { type: 'array', items: free } } },
    value: { children: [{ children: [] }] },
  },
  {
    name: 'a tuple',
    field: z.tuple([z.string(), z.int()]),
    structural: { type: 'array', items: { 'x-kubernetes-int-or-string': true }, minItems: 2, maxItems: 2 },
    value: ['a', 1],
  },
  {
    name: 'an open bound',
    field: z.number().positive(),
    structural: { type: 'number', minimum: 0, exclusiveMinimum: true },
    value: 0.5,
  },
  {
    name: 'a pattern with a flag',
    field: z.string().regex(/^a$/i),
    structural: { ...text, pattern: '(?i)^a$' },
    value: 'A',
  },
  {
    name: 'a time',
    field: z.iso.datetime(),
    structural: { ...text, format: 'date-time' },
    value: '2026-01-02T03:04:05Z',
  },
  { name: 'an ISO duration', field: z.iso.duration(), structural: text, value: 'P1Y' },
  {
    name: 'a CEL rule',
    field: z.int().meta({ 'x-kubernetes-validations': rules }),
    structural: { ...whole, 'x-kubernetes-validations': rules },
    value: 1,
  },
  {
    name: 'keywords that a CRD lacks',
    field: z
      .string()
      .readonly()
      .meta({ deprecated: true, examples: ['a'] }),
    structural: text,
    value: 'a',
  },
];
