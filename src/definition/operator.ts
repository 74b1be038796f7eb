import type { HelmApi } from './helm-api.ts';

export type Api = HelmApi;

export interface OperatorConfig {
  /** The OLM package's name, from which the names of the Deployment, the ServiceAccount and the Lease derive. */
  name: string;
  /** The operator image's repository. The bundle and catalog images add `-bundle` and `-catalog`. */
  repository?: string;
  apis: Api[];
  /** Images beyond those found in the charts, by the name that follows `RELATED_IMAGE_`. */
  relatedImages?: Record<string, string>;
}

export function defineOperator(config: OperatorConfig): OperatorConfig {
  return config;
}
