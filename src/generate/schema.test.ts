import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { AWKWARD_FIELDS } from '../../test/support/awkward-schemas.ts';
import { planSchema } from './schema.ts';

const plan = (field, part: 'spec' | 'status' = 'spec') => planSchema(z.object({ field }), part, 'Thing');
const UI = 'urn:alm:descriptor:com.tectonic.ui:';

describe('the CRD schema', () => {
  test.each(AWKWARD_FIELDS)('of $name', ({ field, structural }) => {
    expect(plan(field).schema.properties.field).toEqual(structural);
  });

  test.each([
    { name: 'a refinement', field: z.string().refine(Boolean), loss: 'spec.field: its refinement' },
    {
      name: 'a lookahead',
      field: z.array(z.string().regex(/(?=a)/)),
      loss: 'spec.field[]: its pattern, which is not RE2',
    },
  ])('cannot hold $name, and says so', ({ field, loss }) => {
    const { schema, losses } = plan(field);
    expect(losses).toEqual([loss]);
    expect(JSON.stringify(schema)).not.toMatch(/pattern|opwright/);
  });

  test('of a status requires nothing and defaults nothing', () => {
    expect(plan(z.int().default(1), 'status').schema).toEqual({
      type: 'object',
      properties: { field: { type: 'integer' } },
    });
    expect(plan(z.int(), 'status').schema.required).toBeUndefined();
  });

  test.each([
    { schema: z.object({ at: z.date() }), message: /spec of Thing cannot become a CRD: Date/ },
    { schema: z.string(), message: /spec of Thing is not an object/ },
    {
      schema: z.object({ a: z.string().meta({ widget: 'dial' }) }),
      message: /spec\.a of Thing asks for the widget "dial"/,
    },
  ])('is refused with $message', ({ schema, message }) => {
    expect(() => planSchema(schema, 'spec', 'Thing')).toThrow(message);
  });
});

describe('descriptors', () => {
  test.each([
    ['a switch', z.boolean(), [`${UI}booleanSwitch`]],
    ['a select', z.enum(['a', 'b']), [`${UI}select:a`, `${UI}select:b`]],
    ['a password', z.string().meta({ widget: 'password' }), [`${UI}password`]],
    ['a Secret picker', z.string().meta({ widget: 'secret' }), ['urn:alm:descriptor:io.kubernetes:Secret']],
    ['an advanced number', z.int().meta({ widget: 'advanced' }), [`${UI}number`, `${UI}advanced`]],
    ["the console's own", z.string().meta({ 'x-descriptors': ['urn:x'] }), ['urn:x']],
  ])('give %s', (_name, field, urns) => {
    const { descriptors, schema } = plan(field.optional());
    expect(descriptors).toEqual([{ path: 'field', displayName: 'Field', 'x-descriptors': urns }]);
    expect(JSON.stringify(schema)).not.toMatch(/widget|descriptors/);
  });

  test("keep the schema's order and names, also in objects and lists", () => {
    const spec = z.object({
      zone: z.string().meta({ title: 'Where' }),
      tlsMode: z.object({ on: z.boolean() }),
      peers: z.array(z.object({ host: z.string() })),
      limits: z.object({ cpu: z.string() }).meta({ widget: 'resources' }),
    });
    expect(
      planSchema(spec, 'spec', 'Thing').descriptors.map(({ path, displayName }) => `${path}=${displayName}`),
    ).toEqual([
      'zone=Where',
      'tlsMode=Tls Mode',
      'tlsMode.on=On',
      'peers=Peers',
      'peers[0].host=Host',
      'limits=Limits',
    ]);
  });
});
