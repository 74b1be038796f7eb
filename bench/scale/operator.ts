import { api, defineOperator, kinds, manifest } from 'opwright';
import * as z from 'zod';

// Kinds that no built-in controller acts on, so that the run measures the operator and not the cluster.
const Tenant = api({
  group: 'scale.example.com',
  version: 'v1',
  kind: 'Tenant',
  spec: z.object({ plan: z.string(), seats: z.int().default(5) }),
  owns: [kinds.ConfigMap, kinds.Secret, kinds.ServiceAccount],
  render({ metadata: { name, uid }, spec }) {
    const metadata = { name, labels: { 'app.kubernetes.io/name': 'tenant', 'app.kubernetes.io/instance': name } };
    return [
      manifest(kinds.ConfigMap, { metadata, data: { plan: spec.plan, seats: String(spec.seats) } }),
      manifest(kinds.Secret, { metadata, stringData: { id: uid } }),
      manifest(kinds.ServiceAccount, { metadata, automountServiceAccountToken: false }),
    ];
  },
});

export default defineOperator({ name: 'scale', apis: [Tenant] });
