import type { Context, Resource } from './context.ts';
import type { IgnoredField, ResourceConfig } from './resource.ts';
import type { HandlerConfig } from './typed-api.ts';

/** A chart that is not in the project. `opwright.lock` pins its digest. */
export interface RemoteChart {
  /** A chart's name in `repository`, or without that an archive's URL or an `oci://` reference. */
  name: string;
  repository?: string;
  version?: string;
}

/** What a release may reach beyond its resource's namespace. Whoever can create the resource can use all of it. */
export interface Allowance {
  /** Cluster-scoped kinds that the chart may create, as `ClusterRole` or `ClusterRole.rbac.authorization.k8s.io`. */
  clusterKinds?: string[];
  /** Other namespaces in which it may create and read objects; `*` is all. */
  namespaces?: string[];
  /** Cluster-scoped kinds that it may only read, with `lookup`. */
  lookupKinds?: string[];
}

type Values = Record<string, unknown>;

export interface HelmApiConfig extends ResourceConfig, HandlerConfig<Values, Values> {
  /** A folder or archive, relative to `operator.ts`, or a remote chart. */
  chart: string | RemoteChart;
  /** Values that lie over the chart's defaults and under each resource's `spec`. `null` removes a default. */
  values?: Record<string, unknown>;
  /** As in helm-operator's watches.yaml: `--set-string` paths that beat the `spec`, with `$VARIABLES` expanded. */
  overrideValues?: Record<string, string>;
  /** The OpenAPI schema of `spec`, in place of the one that is derived from the chart. */
  specSchema?: Record<string, unknown>;
  /** Further versions that the CRD serves, with the same schema. */
  olderVersions?: string[];
  allow?: Allowance;
  ignore?: IgnoredField[];
  /** False leaves edited and deleted objects alone until the next upgrade. */
  repairDrift?: boolean;
  /** Returns to the last good revision when an upgrade fails. Off unless given, since a migration may have run. */
  rollback?: boolean;
  /** Kinds whose objects are deleted and made again when a change to them is impossible in place. */
  recreate?: string[];
  /** How long a hook may run, as a Go duration; `5m` unless given. */
  hookTimeout?: string;
  /** Whether the chart's `crds/` are kept up to date (`update`, unless given), only created, or left to others. */
  crds?: 'update' | 'create' | 'skip';
  /** Runs in every pass before the release is looked at. While it throws, Helm does not run. */
  beforeRelease?(resource: Resource<Values, Values>, context: Context<Values>): void | Promise<void>;
  /** Runs in every pass in which the release is deployed and its objects are ready. */
  afterRelease?(resource: Resource<Values, Values>, context: Context<Values>): void | Promise<void>;
}

export interface HelmApi extends HelmApiConfig {
  readonly type: 'helm';
}

/** An API whose resources each become a Helm release of the chart. */
export function helmApi(config: HelmApiConfig): HelmApi {
  return { ...config, type: 'helm' };
}
