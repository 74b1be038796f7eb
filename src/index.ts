export { helmApi, type HelmApiConfig } from './definition/helm-api.ts';
export { defineOperator, type OperatorConfig } from './definition/operator.ts';
