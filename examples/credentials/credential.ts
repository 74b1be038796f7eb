import { randomBytes } from 'node:crypto';
import { api, kinds, manifest } from 'opwright';
import { AlphaSpec, DAY, milliseconds, Spec, Status } from './schema.ts';

const group = 'credentials.example.com';
const ROTATED_AT = `${group}/rotated-at`;

export const Credential = api({
  group,
  version: 'v1',
  kind: 'Credential',
  description: 'A password in a Secret of the same name, replaced on a schedule.',
  columns: [{ name: 'Next', type: 'string', jsonPath: '.status.nextRotation' }],
  spec: Spec,
  status: Status,
  owns: [kinds.Secret],
  writes: [{ kind: kinds.Deployment, verbs: ['patch'] }],

  async reconcile({ metadata: { name }, spec }, context) {
    // The Secret holds the time of its own rotation, so a crash can never come between the two.
    const secret = await context.get(kinds.Secret, name);
    let rotatedAt = secret?.metadata.annotations?.[ROTATED_AT] ?? '';
    let password = atob(secret?.data?.password ?? '');
    const expiry = () => Date.parse(rotatedAt) + milliseconds(spec.rotateEvery);
    const isGood = password.length === spec.length && Date.now() < expiry();
    if (!isGood) {
      password = randomBytes(spec.length).toString('base64url').slice(0, spec.length);
      rotatedAt = new Date().toISOString();
    }
    const metadata = { name, annotations: { [ROTATED_AT]: rotatedAt } };
    await context.apply(manifest(kinds.Secret, { metadata, stringData: { password } }));
    if (!isGood) context.event('Normal', 'Rotated', 'Issued a new password.');

    // A change to its pod template restarts a Deployment.
    const mark = `rotated.${group}/${name}`;
    const users = spec.users ? await context.list(kinds.Deployment, { labels: spec.users }) : [];
    for (const user of users) {
      if (user.spec?.template.metadata?.annotations?.[mark] === rotatedAt) continue;
      const template = { metadata: { annotations: { [mark]: rotatedAt } } };
      await context.patch(kinds.Deployment, user.metadata.name, { spec: { template } });
    }

    context.setStatus({ secretName: name, rotatedAt, nextRotation: new Date(expiry()).toISOString() });
    context.requeueAfter(expiry() - Date.now());
  },

  defaults: ({ metadata: { name }, spec }) => ({ users: name ? { app: name } : undefined, ...spec }),

  validate({ metadata: { name = '' }, spec }, { old, warn }) {
    if (milliseconds(spec.rotateEvery) < DAY / 24) warn('Its users will restart more than once an hour.');
    if (name.length > 63) return 'The name may have at most 63 characters.';
    if (spec.users && Object.keys(spec.users).length === 0) return 'spec.users would select every Deployment.';
    if (old && spec.length < old.spec.length) return 'spec.length may not shrink.';
  },

  versions: {
    v1alpha1: {
      spec: AlphaSpec,
      deprecated: 'credentials.example.com/v1alpha1 is deprecated; use v1.',
      toMain: ({ days, app }) => ({ rotateEvery: `${days}d`, users: app ? { app } : undefined }),
      fromMain: ({ rotateEvery, users }) => ({ days: Math.ceil(milliseconds(rotateEvery) / DAY), app: users?.app }),
    },
  },
});
