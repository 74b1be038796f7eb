import type { APIGroupList } from 'kubernetes-types/meta/v1.js';
import type { Node, NodeList } from 'kubernetes-types/core/v1.js';
import { dig } from '../base/json.ts';
import type { KubeClient } from '../kube/client.ts';
import type { ServerVersion } from '../kube/discovery.ts';
import { ignoring } from '../kube/errors.ts';
import type { ClusterIdentity, ClusterType } from './types.ts';

/** What a cluster gives away about its distribution. Discovery shows the first three to any account. */
export interface Signs {
  gitVersion: string;
  apiGroups: readonly string[];
  host: string;
  node?: Node;
  openshiftVersion?: string;
}

const versioned = (suffix: RegExp) => (signs: Signs) => suffix.test(signs.gitVersion);
const labelled = (prefix: string) => (signs: Signs) =>
  Object.keys(signs.node?.metadata?.labels ?? {}).some((key) => key.startsWith(prefix));
const serves = (group: string) => (signs: Signs) => signs.apiGroups.includes(group);

/** The first match wins. A distribution comes before a cloud, because it may run on that cloud's machines. */
const MARKS: [ClusterType, (signs: Signs) => boolean][] = [
  ['okd', ({ openshiftVersion = '' }) => openshiftVersion.includes('okd')],
  // Docker Desktop can make its nodes with kind.
  ['docker-desktop', ({ node }) => ['docker-desktop', 'desktop-control-plane'].includes(node?.metadata?.name ?? '')],
  ['openshift', serves('config.openshift.io')],
  ['microshift', (signs) => serves('security.openshift.io')(signs) && serves('route.openshift.io')(signs)],
  ['k3s', versioned(/[-+]k3s/)],
  ['rke2', versioned(/[-+]rke2/)],
  ['k0s', versioned(/[-+]k0s/)],
  ['minikube', labelled('minikube.k8s.io/')],
  ['microk8s', labelled('microk8s.io/')],
  ['kind', ({ node }) => Boolean(node?.spec?.providerID?.startsWith('kind://'))],
  ['eks', versioned(/-eks-/)],
  ['gke', versioned(/-gke\./)],
  ['iks', versioned(/\+IKS/)],
  ['ack', versioned(/-aliyun/)],
  ['aks', (signs) => signs.host.endsWith('.azmk8s.io') || labelled('kubernetes.azure.com/')(signs)],
  ['oke', labelled('oke.oraclecloud.com/')],
  ['doks', labelled('doks.digitalocean.com/')],
];

export function identityFrom(signs: Signs): ClusterIdentity {
  const { gitVersion, openshiftVersion } = signs;
  return {
    type: MARKS.find(([, shows]) => shows(signs))?.[0] ?? 'kubernetes',
    kubernetesVersion: /\d+\.\d+\.\d+/.exec(gitVersion)?.[0] ?? gitVersion,
    ...(openshiftVersion && { openshiftVersion }),
  };
}

export function isOpenShift(type: ClusterType): boolean {
  return type === 'openshift' || type === 'okd' || type === 'microshift';
}

/**
 * The cluster's type and version from discovery alone, which every account may read. OKD then looks like OpenShift,
 * and a type that shows only on its nodes, such as kind, like plain Kubernetes.
 */
export async function discoverIdentity(client: KubeClient, signal?: AbortSignal): Promise<ClusterIdentity> {
  return identityFrom(await discoverSigns(client, signal));
}

/** As `discoverIdentity`, sharpened by one node and OpenShift's ClusterVersion where the account may read them. */
export async function inspectIdentity(client: KubeClient, signal?: AbortSignal): Promise<ClusterIdentity> {
  const signs = await discoverSigns(client, signal);
  const optional = <T>(path: string) => client.request<T>('GET', path, { signal }).catch(ignoring(403, 404));
  const [nodes, release] = await Promise.all([
    optional<NodeList>('/api/v1/nodes?limit=1'),
    serves('config.openshift.io')(signs) && optional('/apis/config.openshift.io/v1/clusterversions/version'),
  ]);
  const version = dig(release, 'status', 'desired', 'version');
  return identityFrom({
    ...signs,
    node: nodes?.items[0],
    openshiftVersion: typeof version === 'string' ? version : undefined,
  });
}

async function discoverSigns(client: KubeClient, signal?: AbortSignal): Promise<Signs> {
  const [{ gitVersion }, { groups }] = await Promise.all([
    client.request<ServerVersion>('GET', '/version', { signal }),
    client.request<APIGroupList>('GET', '/apis', { signal }),
  ]);
  return { gitVersion, apiGroups: groups.map(({ name }) => name), host: client.config.server.hostname };
}
