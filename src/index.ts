export { helmApi, type HelmApiConfig, type ValuesContext } from './definition/helm-api.ts';
export { defineOperator, type OperatorConfig } from './definition/operator.ts';
export type { Context, ReadContext, Resource, WriteContext } from './definition/context.ts';
export { type Kind, kinds, manifest } from './definition/kinds.ts';
export { api, type ApiConfig } from './definition/typed-api.ts';
export { type AdmissionContext, validatingWebhook } from './definition/webhooks.ts';
export { Failure, Waiting } from './runtime/failure.ts';
export { proxyEnv } from './definition/proxy-env.ts';
