import { defineOperator } from 'opwright';
import { Credential } from './credential.ts';

export default defineOperator({
  name: 'credentials-operator',
  repository: 'quay.io/example/credentials-operator',
  listing: {
    displayName: 'Credential Rotation',
    summary: 'Issues passwords, replaces them on a schedule, and restarts the Deployments that use them.',
    provider: 'Example',
    categories: ['Security'],
  },
  deployment: { replicas: 2 },
  apis: [Credential],
});
