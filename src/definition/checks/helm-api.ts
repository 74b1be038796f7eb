import * as z from 'zod';
import type { Allowance, HelmApi, RemoteChart } from '../helm-api.ts';
import {
  anyFunction,
  anyObject,
  dnsLabel,
  duration,
  fields,
  optionalFields,
  type Shape,
  text,
  textThat,
} from './fields.ts';
import { handlerFields } from './handlers.ts';
import { ignoredField, resourceFields } from './resource.ts';

const kinds = z.array(
  textThat(
    /^(?:\*|[A-Z][A-Za-z\d]*(?:\.[a-z\d.-]+)?)$/,
    'a kind such as ClusterRole or ClusterRole.rbac.authorization.k8s.io',
  ),
);

const remoteChart = fields({
  name: text,
  repository: text.optional(),
  version: text.optional(),
} satisfies Shape<RemoteChart>);

const allowance = optionalFields({
  clusterKinds: kinds,
  namespaces: z.array(textThat((name) => name === '*' || dnsLabel.safeParse(name).success, "a namespace's name or *")),
  lookupKinds: kinds,
} satisfies Shape<Allowance>);

export const helmApiCheck = fields({
  type: z.literal('helm'),
  ...resourceFields,
  ...handlerFields,
  beforeRelease: anyFunction.optional(),
  afterRelease: anyFunction.optional(),
  chart: z.union([text, remoteChart]),
  values: anyObject.optional(),
  overrideValues: z.record(text, z.string()).optional(),
  specSchema: anyObject.optional(),
  olderVersions: z.array(resourceFields.version).optional(),
  allow: allowance.optional(),
  ignore: z.array(ignoredField).optional(),
  repairDrift: z.boolean().optional(),
  rollback: z.boolean().optional(),
  recreate: kinds.optional(),
  hookTimeout: duration.optional(),
  crds: z.enum(['update', 'create', 'skip']).optional(),
} satisfies Shape<HelmApi>);
