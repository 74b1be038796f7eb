import { expect, test } from 'vitest';
import * as z from 'zod';
import { api } from '../../src/definition/typed-api.ts';
import { planTypedApi } from '../../src/generate/apis/typed.ts';
import { AWKWARD_FIELDS } from '../support/awkward-schemas.ts';
import { client, eventually, freshGroup } from '../support/cluster.ts';

test('the API server takes the CRD of awkward schemas, keeps their values, and refuses wrong ones', async () => {
  const group = freshGroup();
  const byField = (pick) => Object.fromEntries(AWKWARD_FIELDS.map((row) => [row.name.replaceAll(' ', '_'), pick(row)]));
  const spec = z.object(byField(({ field }) => field));
  await client.apply(planTypedApi(api({ group, version: 'v1', kind: 'Awkward', spec, status: spec })).crd);
  const create = (content) =>
    client.create(
      { apiVersion: `${group}/v1`, kind: 'Awkward', metadata: { name: 'a' }, spec: content },
      { dryRun: true },
    );

  const values = byField(({ value }) => value);
  expect((await eventually(() => create(values))).spec).toEqual(values);
  await expect(create(undefined)).rejects.toThrow('spec: Required value');
  await expect(create({ ...values, a_union_of_literals: 'c' })).rejects.toThrow('Unsupported value: "c"');
  await expect(create({ ...values, a_CEL_rule: 0 })).rejects.toThrow('self > 0');
});
